//! async-graphql gets a document of plain fields with constant arguments, and never the caller's own.
//!
//! Its parser overflows the stack on nested lists. Its executor takes a variable that was left out for
//! null, ignores defaults in `@skip`, runs a field twice if it is selected twice, and overlooks a
//! subscription's field in a fragment. None of that can arise in the document that is built here.

use std::collections::HashMap;

use apollo_compiler::ast::OperationType;
use async_graphql::parser::types::{
    self, DocumentOperations, ExecutableDocument, Field, OperationDefinition, Selection,
    SelectionSet,
};
use async_graphql::{Name, Pos, Positioned, Request};

use crate::api::graphql::selection::SelectedField;

/// Moves the arguments out of `fields` and into the request.
pub fn executor_request(kind: OperationType, fields: &mut [SelectedField]) -> Request {
    let operation = OperationDefinition {
        ty: match kind {
            OperationType::Query => types::OperationType::Query,
            OperationType::Mutation => types::OperationType::Mutation,
            OperationType::Subscription => types::OperationType::Subscription,
        },
        variable_definitions: Vec::new(),
        directives: Vec::new(),
        selection_set: anywhere(selection_set(fields)),
    };
    let mut request = Request::new("");
    request.set_parsed_query(ExecutableDocument {
        operations: DocumentOperations::Single(anywhere(operation)),
        fragments: HashMap::new(),
    });
    request
}

fn selection_set(fields: &mut [SelectedField]) -> SelectionSet {
    let mut items = Vec::from_iter(fields.iter_mut().map(to_field));
    // The executor writes null for an object with no fields. This one is left out of the reply.
    if items.is_empty() {
        items.push(leaf("__typename"));
    }
    let selection = |field| anywhere(Selection::Field(anywhere(field)));
    SelectionSet { items: items.into_iter().map(selection).collect() }
}

fn to_field(selected: &mut SelectedField) -> Field {
    let mut field = leaf(&selected.name);
    if selected.key != selected.name {
        field.alias = Some(anywhere(Name::new(&selected.key)));
    }
    for (name, value) in selected.arguments.drain(..) {
        field.arguments.push((anywhere(Name::new(name)), anywhere(value.into_value())));
    }
    if let Some(fields) = &mut selected.fields {
        field.selection_set = anywhere(selection_set(fields));
    }
    field
}

fn leaf(name: &str) -> Field {
    Field {
        alias: None,
        name: anywhere(Name::new(name)),
        arguments: Vec::new(),
        directives: Vec::new(),
        selection_set: anywhere(SelectionSet::default()),
    }
}

/// An error gets its line and column afterwards, from its path.
fn anywhere<T>(node: T) -> Positioned<T> {
    Positioned::new(node, Pos::default())
}
