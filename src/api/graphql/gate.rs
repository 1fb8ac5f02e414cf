//! The limits on a document's size once its fragments are expanded. async-graphql expands them before
//! its own limits apply, so a few hundred bytes could otherwise block a thread for good.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_graphql::parser::types::{
    ExecutableDocument, Field, FragmentDefinition, OperationDefinition, Selection, SelectionSet,
};
use async_graphql::{Name, Positioned, ServerError};
use async_graphql_value::Value;

use super::{Errors, express, scan};
use crate::error::{Error, Result};

const MAX_FIELDS: usize = 1000;
const MAX_FRAGMENT_USES: usize = 2000;
/// Lists of introspection that lead back to types; nesting them multiplies the reply.
const INTROSPECTION_LISTS: [&str; 4] = ["fields", "inputFields", "interfaces", "possibleTypes"];
const MAX_INTROSPECTION_LISTS: usize = 2;

pub(super) type Fragments = HashMap<Name, Positioned<FragmentDefinition>>;

pub(super) struct Document {
    pub ast: ExecutableDocument,
    pub variable_uses: HashMap<Name, usize>,
    pub express: Option<Arc<express::Plan>>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Errors> {
        scan::check(text)?;
        let ast = async_graphql::parser::parse_query(text).map_err(syntax_error)?;
        let mut walk = Walk::new(&ast.fragments);
        for (_, operation) in ast.operations.iter() {
            walk.selections(&operation.node.selection_set.node, Depth::default())?;
        }
        if let Some(unused) = ast.fragments.keys().find(|name| !walk.used.contains(name)) {
            return Err(
                ServerError::new(format!("Fragment \"{unused}\" is never used"), None).into()
            );
        }
        let variable_uses = walk.variable_uses;
        Ok(Self { express: express::Plan::recognize(&ast).map(Arc::new), ast, variable_uses })
    }

    pub fn choose(&self, name: Option<&str>) -> Result<&Positioned<OperationDefinition>> {
        let is_named =
            |found: Option<&Name>| name.is_none_or(|name| found.is_some_and(|found| found == name));
        let mut chosen = self.ast.operations.iter().filter(|(found, _)| is_named(*found));
        match (chosen.next(), chosen.next()) {
            (Some((_, operation)), None) => Ok(operation),
            (None, _) => {
                Err(Error::invalid("operationName", "the document has no operation of that name"))
            }
            (Some(_), Some(_)) => Err(Error::invalid(
                "operationName",
                "is required when the document has several operations",
            )),
        }
    }
}

/// The parser's own message repeats the whole line, which may be the whole document.
fn syntax_error(error: async_graphql::parser::Error) -> ServerError {
    let error = ServerError::from(error);
    let cause = error.message.rsplit(" = ").next().unwrap_or_default();
    ServerError { message: format!("Syntax error: {cause:.300}"), ..error }
}

#[derive(Clone, Copy, Default)]
struct Depth {
    levels: usize,
    introspection_lists: usize,
}

/// Expands the document as the executor would, but stops at the first limit.
struct Walk<'a> {
    fragments: &'a Fragments,
    /// The fragments being expanded, innermost last.
    path: Vec<&'a Name>,
    used: HashSet<&'a Name>,
    fields: usize,
    fragment_uses: usize,
    variable_uses: HashMap<Name, usize>,
}

impl<'a> Walk<'a> {
    fn new(fragments: &'a Fragments) -> Self {
        let (path, used, variable_uses) = Default::default();
        Self { fragments, path, used, fields: 0, fragment_uses: 0, variable_uses }
    }

    fn selections(&mut self, set: &'a SelectionSet, depth: Depth) -> Result<()> {
        let depth = Depth { levels: depth.levels + 1, ..depth };
        for selection in &set.items {
            if depth.levels > scan::MAX_DEPTH {
                return Err(scan::too_deep());
            }
            let arguments =
                selection.node.directives().iter().flat_map(|directive| &directive.node.arguments);
            arguments.for_each(|(_, value)| self.note_variables(&value.node));
            match &selection.node {
                Selection::Field(field) => self.field(&field.node, depth)?,
                Selection::InlineFragment(inline) => {
                    self.fragment(&inline.node.selection_set.node, depth)?
                }
                Selection::FragmentSpread(spread) => {
                    self.spread(&spread.node.fragment_name.node, depth)?
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &'a Field, mut depth: Depth) -> Result<()> {
        self.fields += 1;
        if self.fields > MAX_FIELDS {
            return Err(Error::too_large(
                "query",
                "has more than 1,000 fields once its fragments are expanded",
            ));
        }
        depth.introspection_lists +=
            usize::from(INTROSPECTION_LISTS.contains(&field.name.node.as_str()));
        if depth.introspection_lists > MAX_INTROSPECTION_LISTS {
            return Err(Error::too_large("query", "nests more than two introspection lists"));
        }
        field.arguments.iter().for_each(|(_, value)| self.note_variables(&value.node));
        self.selections(&field.selection_set.node, depth)
    }

    fn spread(&mut self, name: &'a Name, depth: Depth) -> Result<()> {
        let unknown = || Error::invalid("query", format!("unknown fragment \"{name}\""));
        let fragment = self.fragments.get(name).ok_or_else(unknown)?;
        if self.path.contains(&name) {
            return Err(Error::invalid("query", format!("fragment \"{name}\" spreads itself")));
        }
        self.used.insert(name);
        self.path.push(name);
        self.fragment(&fragment.node.selection_set.node, depth)?;
        self.path.pop();
        Ok(())
    }

    fn fragment(&mut self, set: &'a SelectionSet, depth: Depth) -> Result<()> {
        self.fragment_uses += 1;
        if self.fragment_uses > MAX_FRAGMENT_USES {
            return Err(Error::too_large("query", "expands to more than 2,000 fragments"));
        }
        self.selections(set, depth)
    }

    fn note_variables(&mut self, value: &Value) {
        match value {
            Value::Variable(name) => *self.variable_uses.entry(name.clone()).or_default() += 1,
            Value::List(items) => items.iter().for_each(|item| self.note_variables(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.note_variables(field)),
            _ => {}
        }
    }
}
