//! How much memory each step of a GraphQL request can take, worked out before the step.
//!
//! The factors are generous. They count every copy that the parser, the executor and the resolvers make.

use std::borrow::Cow;

use apollo_compiler::executable::Operation;

use super::document_size::DocumentSize;
use super::params::RawVariables;
use crate::event::json;
use crate::limits;

/// A syntax tree, a validated document and the validator's errors, for each byte of the densest text.
const BYTES_PER_DOCUMENT_BYTE: usize = 200;
/// A field in the executor's document, its future, and its value in the result.
const BYTES_PER_FIELD: usize = 2048;
/// The schema has a few hundred types, fields and arguments.
const BYTES_PER_SCHEMA_FIELD: usize = 48 * 1024;
/// Every copy of one value in an argument or a result, besides its text.
pub(super) const BYTES_PER_VALUE: usize = 256;
/// How often the text of an argument or a result is copied.
pub(super) const TEXT_COPIES: usize = 3;

pub(super) fn for_parsing(text: &str) -> usize {
    text.len() * BYTES_PER_DOCUMENT_BYTE
}

/// This leaves out what resolvers load, which each of them reserves for itself.
pub(super) fn for_executing(
    size: &DocumentSize,
    operation: &Operation,
    given: &RawVariables,
) -> usize {
    let mut variable_bytes = 0;
    let mut variable_values = 0;
    for variable in &operation.variables {
        let default =
            || variable.default_value.as_ref().map(ToString::to_string).unwrap_or_default();
        let text = given
            .get(variable.name.as_str())
            .map_or_else(|| default().into(), |text| Cow::from(text.get()));
        let uses = size.variable_uses.get(&variable.name).copied().unwrap_or(0).max(1);
        variable_bytes += uses * text.len();
        variable_values += uses * json::most_values(&text);
    }
    // Past these limits, coercion stops.
    let text_bytes = size.argument_bytes + variable_bytes.min(limits::VARIABLE_BYTES.max);
    let values = size.values + variable_values.min(limits::VARIABLE_VALUES.max);

    size.fields * BYTES_PER_FIELD
        + size.schema_fields * BYTES_PER_SCHEMA_FIELD
        + text_bytes * TEXT_COPIES
        + values * BYTES_PER_VALUE
}
