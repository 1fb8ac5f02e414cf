//! The express lane for the commonest mutation:
//!
//! ```graphql
//! mutation ($events: [EventInput!]!) { publishEvents(events: $events) { eventId duplicate } }
//! ```
//!
//! The executor would turn each payload into a tree, copy it several times and write it out again. A
//! document of exactly this shape is valid by inspection, so its variable is read straight from the
//! request's text. Any other document, and any variable that does not fit, goes to the executor.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_graphql::parser::types::{ExecutableDocument, Field, OperationType, Selection};
use async_graphql::{PathSegment, Pos, Positioned, Response};
use async_graphql_value::Value;
use serde_json::value::RawValue;

use super::{Answer, errors};
use crate::error::Result;
use crate::gateway::Call;
use crate::log::Published;
use crate::publish::EventInput;

pub(super) struct Plan {
    variable: String,
    response_key: String,
    position: Pos,
    /// Each with its response key, quoted and followed by a colon.
    columns: Vec<(String, Column)>,
}

enum Column {
    EventId,
    Duplicate,
    Typename,
}

impl Plan {
    pub fn recognize(document: &ExecutableDocument) -> Option<Self> {
        let [(_, operation)] = Vec::from_iter(document.operations.iter())[..] else { return None };
        let operation = &operation.node;
        let ([variable], [root]) =
            (&operation.variable_definitions[..], &operation.selection_set.node.items[..])
        else {
            return None;
        };
        let (variable, field) = (&variable.node, plain_field(root)?);
        let [(argument, value)] = &field.arguments[..] else { return None };
        let fits = operation.ty == OperationType::Mutation
            && operation.directives.is_empty()
            && variable.directives.is_empty()
            && variable.default_value.is_none()
            && variable.var_type.node.to_string() == "[EventInput!]!"
            && field.name.node == "publishEvents"
            && argument.node == "events"
            && value.node == Value::Variable(variable.name.node.clone());

        let mut columns: Vec<(String, Column)> = Vec::new();
        for selection in &field.selection_set.node.items {
            let leaf = plain_field(selection).filter(|leaf| {
                leaf.arguments.is_empty() && leaf.selection_set.node.items.is_empty()
            })?;
            let key = format!("\"{}\":", leaf.response_key().node);
            let column = match leaf.name.node.as_str() {
                _ if columns.iter().any(|(taken, _)| *taken == key) => return None,
                "eventId" => Column::EventId,
                "duplicate" => Column::Duplicate,
                "__typename" => Column::Typename,
                _ => return None,
            };
            columns.push((key, column));
        }
        (fits && !columns.is_empty()).then(|| Self {
            variable: variable.name.node.to_string(),
            response_key: field.response_key().node.to_string(),
            position: root.pos,
            columns,
        })
    }

    pub fn read(&self, variables: &BTreeMap<String, &RawValue>) -> Option<Vec<EventInput>> {
        serde_json::from_str(variables.get(&self.variable)?.get()).ok()
    }

    pub async fn run(&self, call: Result<Arc<Call>>, inputs: Vec<EventInput>) -> Answer {
        match async { call?.publish(inputs).await }.await {
            Ok(published) => Answer::Written(self.write(&published).into_bytes()),
            Err(error) => {
                let error = async_graphql::Error::from(error).into_server_error(self.position);
                let path = vec![PathSegment::Field(self.response_key.clone())];
                errors::explain(
                    Response::from_errors(vec![error.with_path(path)]),
                    Default::default(),
                    None,
                )
            }
        }
    }

    fn write(&self, published: &[Published]) -> String {
        let mut out = String::with_capacity(64 + published.len() * 72);
        out.extend([r#"{"data":{""#, &self.response_key, r#"":["#]);
        for (index, event) in published.iter().enumerate() {
            out.push_str(if index == 0 { "{" } else { ",{" });
            for (index, (key, column)) in self.columns.iter().enumerate() {
                out.extend([if index == 0 { "" } else { "," }, key]);
                match column {
                    Column::EventId => {
                        out.extend(["\"", event.event_id.encode(&mut [0; 36]), "\""])
                    }
                    Column::Duplicate => {
                        out.push_str(if event.duplicate { "true" } else { "false" })
                    }
                    Column::Typename => out.push_str("\"PublishedEvent\""),
                }
            }
            out.push('}');
        }
        out + "]}}"
    }
}

fn plain_field(selection: &Positioned<Selection>) -> Option<&Field> {
    match &selection.node {
        Selection::Field(field) if field.node.directives.is_empty() => Some(&field.node),
        _ => None,
    }
}
