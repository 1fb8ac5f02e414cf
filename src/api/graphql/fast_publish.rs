//! A shortcut for the commonest mutation:
//!
//! ```graphql
//! mutation ($events: [EventInput!]!) { publishEvents(events: $events) { eventId duplicate } }
//! ```
//!
//! Its variable is read straight from the request's text, and its reply is written without the executor. If
//! the variable does not deserialize, the request takes the ordinary path, which reports the error. So the
//! shortcut changes nothing but the speed.

use apollo_compiler::executable::{Field, Selection};
use apollo_compiler::{Name, Node};
use async_graphql::{PathSegment, Pos, ServerError};

use super::document::Document;
use super::params::RawVariables;
use crate::event::json;
use crate::event::limited_json::List;
use crate::infra::error::Error;
use crate::log::Published;
use crate::publish::EventInput;

pub(super) const PUBLISH_FIELD: &str = "publishEvents";

/// A document of this shape, reduced to the parts that can vary: the variable's name, aliases and selected
/// fields.
pub(super) struct FastPublish {
    variable: Name,
    response_key: Name,
    line_and_column: Pos,
    columns: Vec<Column>,
}

/// One selected field of `PublishedEvent`.
struct Column {
    key: Name,
    value: ColumnValue,
}

enum ColumnValue {
    EventId,
    Duplicate,
    Typename,
}

impl FastPublish {
    /// Returns `None` if the document has any other shape, or uses a fragment or a directive.
    pub fn recognize(document: &Document) -> Option<Self> {
        let operation = document.operation(None).ok()?;
        let [root] = &operation.selection_set.selections[..] else { return None };
        let field = plain_field(root).filter(|field| field.name == PUBLISH_FIELD)?;
        let variable = field.specified_argument_by_name("events")?.as_variable()?;

        let mut columns: Vec<Column> = Vec::new();
        for selection in &field.selection_set.selections {
            let leaf = plain_field(selection)?;
            let value = match leaf.name.as_str() {
                "eventId" => ColumnValue::EventId,
                "duplicate" => ColumnValue::Duplicate,
                "__typename" => ColumnValue::Typename,
                _ => return None,
            };
            let key = leaf.response_key().clone();
            if columns.iter().all(|column| column.key != key) {
                columns.push(Column { key, value });
            }
        }
        Some(Self {
            variable: variable.clone(),
            response_key: field.response_key().clone(),
            line_and_column: document.line_and_column(field.location())?,
            columns,
        })
    }

    pub fn read_events(&self, variables: &RawVariables) -> Option<Vec<EventInput>> {
        let List(events) =
            serde_json::from_str(variables.get(self.variable.as_str())?.get()).ok()?;
        Some(events)
    }

    /// The most bytes that the response for this many events can have.
    pub fn response_bytes(&self, events: usize) -> usize {
        let column_bytes =
            self.columns.iter().map(|column| column.key.len() + r#""":"","#.len() + 36);
        32 + self.response_key.len() + events * (2 + column_bytes.sum::<usize>())
    }

    pub fn write_response(&self, published: &[Published]) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.response_bytes(published.len()));
        out.extend_from_slice(br#"{"data":{"#);
        write_key(&mut out, &self.response_key);
        out.push(b'[');
        for event in published {
            out.push(b'{');
            for column in &self.columns {
                write_key(&mut out, &column.key);
                match column.value {
                    ColumnValue::EventId => {
                        json::quote(&mut out, event.event_id.encode(&mut [0; 36]))
                    }
                    ColumnValue::Duplicate if event.duplicate => out.extend_from_slice(b"true"),
                    ColumnValue::Duplicate => out.extend_from_slice(b"false"),
                    ColumnValue::Typename => json::quote(&mut out, "PublishedEvent"),
                }
                out.push(b',');
            }
            json::close(&mut out, b'}');
            out.push(b',');
        }
        json::close(&mut out, b']');
        out.extend_from_slice(b"}}");
        out
    }

    /// The error as the executor would report it.
    pub fn field_error(&self, error: Error) -> ServerError {
        let path = vec![PathSegment::Field(self.response_key.to_string())];
        async_graphql::Error::from(error).into_server_error(self.line_and_column).with_path(path)
    }
}

fn plain_field(selection: &Selection) -> Option<&Node<Field>> {
    selection.as_field().filter(|field| field.directives.is_empty())
}

/// Writes `"key":`. The key is a GraphQL name, so it needs no escaping.
fn write_key(out: &mut Vec<u8>, key: &str) {
    out.push(b'"');
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}
