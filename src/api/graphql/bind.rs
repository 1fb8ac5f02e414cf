//! Binds one operation to its variables, so that the executor runs it as the specification says.
//!
//! Left alone it takes a variable that was left out for null (which would lift a client's limits),
//! skips validating any argument that holds one, ignores defaults in `@skip` and `@include`, runs a
//! root field twice if it is selected twice, and ignores a subscription's root field in a fragment.

use std::collections::BTreeMap;

use async_graphql::parser::types::{
    Directive, DocumentOperations, ExecutableDocument, Field, OperationDefinition, OperationType,
    Selection, SelectionSet,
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
    let roots = merge(hoist(&selection_set.node, &[], *kind, source)?, &variables)?;
    selection_set.node.items = Vec::from_iter(
        roots.into_iter().map(|root| Positioned { pos: root.pos, node: Selection::Field(root) }),
    );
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

/// The root fields, each with the directives of the fragments that it was in.
fn hoist(
    set: &SelectionSet,
    inherited: &[Positioned<Directive>],
    kind: OperationType,
    fragments: &Fragments,
) -> Result<Vec<Positioned<Field>>, ServerError> {
    let mut fields = Vec::new();
    for selection in &set.items {
        let directives = [inherited, selection.node.directives()].concat();
        let (condition, inner) = match &selection.node {
            Selection::Field(field) => {
                fields.push(Positioned::new(Field { directives, ..field.node.clone() }, field.pos));
                continue;
            }
            Selection::InlineFragment(inline) => {
                (inline.node.type_condition.as_ref(), &inline.node.selection_set)
            }
            Selection::FragmentSpread(spread) => {
                let fragment = &fragments[&spread.node.fragment_name.node].node;
                (Some(&fragment.type_condition), &fragment.selection_set)
            }
        };
        let root = shape::root_type(kind);
        if condition.is_some_and(|condition| condition.node.on.node != root) {
            return Err(refusal(format!("A fragment here must be on {root}."), selection.pos));
        }
        fields.extend(hoist(&inner.node, &directives, kind, fragments)?);
    }
    Ok(fields)
}

/// Makes one field of those that share a response key. Skipped ones stay, to be validated.
fn merge(
    fields: Vec<Positioned<Field>>,
    variables: &Variables,
) -> Result<Vec<Positioned<Field>>, ServerError> {
    let runs = |field: &Field| !shape::is_skipped(&field.directives, variables);
    let mut merged: Vec<Positioned<Field>> = Vec::new();
    for Positioned { node: field, pos } in fields {
        let is_twin = |other: &&mut Positioned<Field>| {
            other.node.response_key() == field.response_key() && runs(&other.node)
        };
        match merged.iter_mut().find(is_twin).filter(|_| runs(&field)) {
            None => merged.push(Positioned::new(field, pos)),
            Some(Positioned { node: twin, .. })
                if twin.name == field.name && has_arguments_of(twin, &field) =>
            {
                twin.selection_set.node.items.extend(field.selection_set.node.items);
                // Kept so that their variables still count as used.
                let unseen = |new: &Positioned<Directive>| {
                    twin.directives.iter().all(|it| it.node.name != new.node.name)
                };
                twin.directives.extend(Vec::from_iter(field.directives.into_iter().filter(unseen)));
            }
            Some(_) => {
                return Err(refusal(
                    format!(
                        "\"{}\" names two different fields; give one an alias.",
                        field.response_key().node
                    ),
                    pos,
                ));
            }
        }
    }
    Ok(merged)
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
