//! Gives the executor's result the shape that the specification asks for.
//!
//! async-graphql leaves a failed field out. It should be null, and if it cannot be null, so should the
//! nearest parent that can. The executor also lists fields in the order in which they finished.

use async_graphql::indexmap::IndexMap;
use async_graphql::{Name, Value};

use crate::api::graphql::page_writer::Pages;
use crate::api::graphql::selection::SelectedField;

/// The `data` of a response.
pub fn complete_result(fields: &[SelectedField], data: Value, pages: &mut Pages) -> Value {
    match data {
        Value::Object(found) => complete_object(fields, found, pages),
        // The executor writes null when every root field has failed.
        _ => complete_object(fields, IndexMap::new(), pages),
    }
}

fn complete_object(
    fields: &[SelectedField],
    mut found: IndexMap<Name, Value>,
    pages: &mut Pages,
) -> Value {
    let mut object = IndexMap::with_capacity(fields.len());
    for field in fields {
        let mut value = found.swap_remove(field.key.as_str()).unwrap_or_default();
        if let Some(inner) = &field.fields {
            let page_number = Pages::number_of(&value);
            value = complete_value(inner, value, pages);
            if let Some(number) = page_number {
                value = pages.place(number, &value);
            }
        }
        if value == Value::Null && !field.is_nullable {
            return Value::Null;
        }
        object.insert(Name::new(&field.key), value);
    }
    Value::Object(object)
}

/// `value` is an object with these fields, a list of such objects, or null.
fn complete_value(fields: &[SelectedField], value: Value, pages: &mut Pages) -> Value {
    match value {
        Value::Object(found) => complete_object(fields, found, pages),
        Value::List(items) => {
            let items =
                Vec::from_iter(items.into_iter().map(|item| complete_value(fields, item, pages)));
            // No list in the schema may hold a null.
            if items.contains(&Value::Null) { Value::Null } else { Value::List(items) }
        }
        _ => Value::Null,
    }
}
