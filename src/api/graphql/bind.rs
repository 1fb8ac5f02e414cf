//! Binds one operation to its variables, so that the executor runs it as the specification says.
//!
//! Left alone it takes a variable that was left out for null (which would lift a client's limits),
//! skips validating any argument that holds one, ignores defaults in `@skip` and `@include`, runs a
//! root field twice if it is selected twice, and ignores a subscription's root field in a fragment.

use std::collections::BTreeMap;

use async_graphql::parser::types::{
    Directive, DocumentOperations, ExecutableDocument, Field, InlineFragment, OperationDefinition,
    OperationType, Selection, SelectionSet,
};
use async_graphql::{Name, Pos, Positioned, ServerError, Variables};
use async_graphql_value::{ConstValue, Value};
use serde_json::value::RawValue;

use super::gate::{Document, Fragments};
use super::shape::{self, Outline, Shape};
use super::{Errors, scan};
use crate::error::Error;
use crate::event::json;

/// Each use of a variable copies it, so this bounds their sizes times their uses.
const MAX_VARIABLE_BYTES: usize = 16 << 20;

pub(super) struct Bound {
    /// The one operation, with the fragments that it still needs.
    pub document: ExecutableDocument,
    pub variables: Variables,
    pub shape: Shape,
}

pub(super) fn bind(
    document: &Document,
    operation: &Positioned<OperationDefinition>,
    given: &BTreeMap<String, &RawValue>,
    outline: &Outline,
) -> Result<Bound, Errors> {
    let mut operation = operation.clone();
    let OperationDefinition { ty: kind, variable_definitions, selection_set, .. } =
        &mut operation.node;
    let (mut variables, mut absent, mut bytes) = (Variables::default(), Vec::new(), 0);
    for Positioned { node: definition, .. } in &*variable_definitions {
        let (name, ty) = (&definition.name.node, &definition.var_type.node);
        let refuse =
            |cause: &str| Err(Error::invalid(&format!("${name}"), format!("{ty} {cause}")).into());
        if !outline.is_input(ty) {
            return refuse("is not an input type of this schema");
        }
        let (text, uses) = (given.get(name.as_str()), document.variable_uses.get(name));
        bytes += uses.unwrap_or(&1) * text.map_or(0, |text| text.get().len());
        if bytes > MAX_VARIABLE_BYTES {
            return Err(Error::too_large(
                "variables",
                "come to over 16 MiB, counting every use of each",
            )
            .into());
        }
        let value = text.map(|text| decode(name, text)).transpose()?;
        match value.or_else(|| definition.default_value.clone().map(|default| default.node)) {
            None | Some(ConstValue::Null) if !ty.nullable => return refuse("needs a value"),
            Some(value) => drop(variables.insert(name.clone(), value)),
            None => absent.extend(uses.map(|_| name.clone())),
        }
    }
    variable_definitions.retain(|definition| !absent.contains(&definition.node.name.node));

    let source = &document.ast.fragments;
    let mut roots =
        Roots { kind: *kind, fragments: source, variables: &variables, items: Vec::new() };
    roots.add(&selection_set.node)?;
    selection_set.node.items = roots.items;
    let mut pruner = Pruner { absent: &absent, source, kept: Fragments::new() };
    pruner.selections(&mut selection_set.node);

    let shape = outline.shape(*kind, &selection_set.node, &pruner.kept, &variables);
    if *kind == OperationType::Subscription && shape.root_fields() != 1 {
        return Err(
            refusal("A subscription must select exactly one root field.", operation.pos).into()
        );
    }
    let document = ExecutableDocument {
        operations: DocumentOperations::Single(operation),
        fragments: pruner.kept,
    };
    Ok(Bound { document, variables, shape })
}

fn refusal(message: impl Into<String>, position: Pos) -> ServerError {
    ServerError::new(message, Some(position))
}

fn decode(name: &Name, text: &RawValue) -> Result<ConstValue, Error> {
    let field = format!("${name}");
    match json::first_inexact_number(text.get()) {
        Some(number) => Err(scan::inexact(&field, number)),
        None => serde_json::from_str(text.get()).map_err(|cause| Error::invalid(&field, cause)),
    }
}

/// The root selections, with fragments spread and one field for each response key.
struct Roots<'a> {
    kind: OperationType,
    fragments: &'a Fragments,
    variables: &'a Variables,
    items: Vec<Positioned<Selection>>,
}

impl Roots<'_> {
    fn add(&mut self, set: &SelectionSet) -> Result<(), ServerError> {
        for selection in &set.items {
            let (condition, inner) = match &selection.node {
                // It stays as it is, to be validated.
                skipped if shape::is_skipped(skipped.directives(), self.variables) => {
                    self.items.push(selection.clone());
                    continue;
                }
                Selection::Field(field) => {
                    self.add_field(field)?;
                    continue;
                }
                Selection::InlineFragment(inline) => {
                    (inline.node.type_condition.as_ref(), &inline.node.selection_set)
                }
                Selection::FragmentSpread(spread) => {
                    let fragment = &self.fragments[&spread.node.fragment_name.node].node;
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
            };
            let root = shape::root_type(self.kind);
            if condition.is_some_and(|condition| condition.node.on.node != root) {
                return Err(refusal(format!("A fragment here must be on {root}."), selection.pos));
            }
            self.keep_directives(selection.node.directives(), selection.pos);
            self.add(&inner.node)?;
        }
        Ok(())
    }

    fn add_field(&mut self, field: &Positioned<Field>) -> Result<(), ServerError> {
        let key = field.node.response_key();
        let twin = self.items.iter_mut().find_map(|item| match &mut item.node {
            Selection::Field(Positioned { node: other, .. }) if other.response_key() == key => {
                Some(other).filter(|other| !shape::is_skipped(&other.directives, self.variables))
            }
            _ => None,
        });
        match twin {
            None => self.items.push(Positioned::new(Selection::Field(field.clone()), field.pos)),
            Some(twin) if twin.name == field.node.name && has_arguments_of(twin, &field.node) => {
                twin.selection_set
                    .node
                    .items
                    .extend_from_slice(&field.node.selection_set.node.items);
                self.keep_directives(&field.node.directives, field.pos);
            }
            Some(_) => {
                return Err(refusal(
                    format!("\"{}\" names two different fields; give one an alias.", key.node),
                    field.pos,
                ));
            }
        }
        Ok(())
    }

    /// On an empty fragment, so that they are still validated and their variables count as used.
    fn keep_directives(&mut self, directives: &[Positioned<Directive>], pos: Pos) {
        if !directives.is_empty() {
            let empty = InlineFragment {
                type_condition: None,
                directives: directives.to_vec(),
                selection_set: Default::default(),
            };
            self.items
                .push(Positioned::new(Selection::InlineFragment(Positioned::new(empty, pos)), pos));
        }
    }
}

fn has_arguments_of(field: &Field, other: &Field) -> bool {
    field.arguments.len() == other.arguments.len()
        && other.arguments.iter().all(|it| field.arguments.contains(it))
}

/// Drops the arguments and input fields whose variables were left out, and gathers the fragments in use.
struct Pruner<'a> {
    absent: &'a [Name],
    source: &'a Fragments,
    kept: Fragments,
}

impl Pruner<'_> {
    fn selections(&mut self, set: &mut SelectionSet) {
        for Positioned { node: selection, .. } in &mut set.items {
            match selection {
                Selection::Field(Positioned { node: field, .. }) => {
                    field.arguments.retain_mut(|(_, value)| self.is_given(&mut value.node));
                    self.selections(&mut field.selection_set.node);
                }
                Selection::InlineFragment(inline) => {
                    self.selections(&mut inline.node.selection_set.node)
                }
                Selection::FragmentSpread(spread) => {
                    let name = &spread.node.fragment_name.node;
                    if !self.kept.contains_key(name) {
                        let mut fragment = self.source[name].clone();
                        self.selections(&mut fragment.node.selection_set.node);
                        self.kept.insert(name.clone(), fragment);
                    }
                }
            }
        }
    }

    fn is_given(&self, value: &mut Value) -> bool {
        match value {
            Value::Variable(name) => return !self.absent.contains(name),
            Value::Object(fields) => fields.retain(|_, field| self.is_given(field)),
            Value::List(items) => {
                for item in items {
                    if !self.is_given(item) {
                        *item = Value::Null;
                    }
                }
            }
            _ => {}
        }
        true
    }
}
