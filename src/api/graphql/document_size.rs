//! Measures a document, to check its limits and to know how much memory it will need.
//!
//! Fields are counted with every fragment expanded, and before validation. Thirty fragments that each
//! spread the next one twice fit in a kilobyte, and come to a billion fields.

use std::collections::HashMap;

use apollo_compiler::ast::{
    Argument, DirectiveList, Document, Field, FragmentDefinition, Selection, Type, Value,
};
use apollo_compiler::{Name, Node};

use crate::infra::error::{Error, Result};
use crate::limits;

/// The lists of introspection that lead back to types.
const INTROSPECTION_LISTS: [&str; 4] = ["fields", "inputFields", "interfaces", "possibleTypes"];

/// What a document comes to, with its fragments expanded.
#[derive(Default)]
pub(super) struct DocumentSize {
    pub fields: usize,
    /// The fields inside `__schema`, each of which is answered for every type, field or argument.
    pub schema_fields: usize,
    /// Arguments, what is inside them, and directives.
    pub values: usize,
    /// The text of all arguments.
    pub argument_bytes: usize,
    pub variable_uses: HashMap<Name, usize>,
}

pub(super) fn measure(document: &Document) -> Result<DocumentSize> {
    let mut counter = Counter::default();
    for fragment in document.definitions.iter().filter_map(|it| it.as_fragment_definition()) {
        if counter.fragments.insert(&fragment.name, fragment).is_some() {
            let cause = format!("has two fragments named \"{}\"", fragment.name);
            return Err(Error::invalid("query", cause));
        }
    }
    for operation in document.definitions.iter().filter_map(|it| it.as_operation_definition()) {
        for variable in &operation.variables {
            limits::VARIABLE_LIST_DEPTH.check("query", list_depth(&variable.ty))?;
        }
        counter.count_selections(&operation.selection_set, Depth::default())?;
    }
    Ok(counter.size)
}

fn list_depth(ty: &Type) -> usize {
    if ty.is_list() { 1 + list_depth(ty.item_type()) } else { 0 }
}

#[derive(Clone, Copy, Default)]
struct Depth {
    levels: usize,
    introspection_lists: usize,
    is_in_schema: bool,
}

/// Expands a document as an executor would, and stops at the first limit.
#[derive(Default)]
struct Counter<'a> {
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
    /// The fragments that are being expanded. The innermost is last.
    open_fragments: Vec<&'a Name>,
    fragment_uses: usize,
    size: DocumentSize,
}

impl<'a> Counter<'a> {
    fn count_selections(&mut self, selections: &'a [Selection], outer: Depth) -> Result<()> {
        let depth = Depth { levels: outer.levels + 1, ..outer };
        for selection in selections {
            limits::DOCUMENT_DEPTH.check("query", depth.levels)?;
            match selection {
                Selection::Field(field) => self.count_field(field, depth)?,
                Selection::InlineFragment(inline) => {
                    self.count_directives(&inline.directives)?;
                    self.count_fragment(&inline.selection_set, depth)?;
                }
                Selection::FragmentSpread(spread) => {
                    self.count_directives(&spread.directives)?;
                    self.count_spread(&spread.fragment_name, depth)?;
                }
            }
        }
        Ok(())
    }

    fn count_field(&mut self, field: &'a Field, mut depth: Depth) -> Result<()> {
        self.size.fields += 1;
        limits::FIELDS.check("query", self.size.fields)?;
        self.count_directives(&field.directives)?;
        self.count_arguments(&field.arguments)?;

        depth.is_in_schema |= field.name == "__schema";
        if depth.is_in_schema {
            self.size.schema_fields += 1;
        }
        if INTROSPECTION_LISTS.contains(&field.name.as_str()) {
            depth.introspection_lists += 1;
            limits::INTROSPECTION_LISTS.check("query", depth.introspection_lists)?;
        }
        self.count_selections(&field.selection_set, depth)
    }

    fn count_directives(&mut self, directives: &DirectiveList) -> Result<()> {
        for directive in directives {
            self.add_value()?;
            self.count_arguments(&directive.arguments)?;
        }
        Ok(())
    }

    fn count_arguments(&mut self, arguments: &[Node<Argument>]) -> Result<()> {
        for argument in arguments {
            self.size.argument_bytes += argument.location().map_or(0, |span| span.node_len());
            self.count_value(&argument.value)?;
        }
        Ok(())
    }

    /// Counts the value itself, and all that is inside it.
    fn count_value(&mut self, value: &Value) -> Result<()> {
        self.add_value()?;
        match value {
            Value::List(items) => items.iter().try_for_each(|item| self.count_value(item)),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(_, field)| self.count_value(field))
            }
            Value::Variable(name) => {
                *self.size.variable_uses.entry(name.clone()).or_default() += 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_value(&mut self) -> Result<()> {
        self.size.values += 1;
        limits::ARGUMENT_VALUES.check("query", self.size.values)
    }

    fn count_spread(&mut self, name: &'a Name, depth: Depth) -> Result<()> {
        let Some(fragment) = self.fragments.get(name).copied() else {
            return Err(Error::invalid("query", format!("unknown fragment \"{name}\"")));
        };
        if self.open_fragments.contains(&name) {
            return Err(Error::invalid("query", format!("fragment \"{name}\" spreads itself")));
        }
        self.count_directives(&fragment.directives)?;
        self.open_fragments.push(name);
        self.count_fragment(&fragment.selection_set, depth)?;
        self.open_fragments.pop();
        Ok(())
    }

    fn count_fragment(&mut self, selections: &'a [Selection], depth: Depth) -> Result<()> {
        self.fragment_uses += 1;
        limits::FRAGMENTS.check("query", self.fragment_uses)?;
        self.count_selections(selections, depth)
    }
}
