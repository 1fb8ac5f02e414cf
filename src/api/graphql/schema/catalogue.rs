//! The catalogue, as GraphQL types.

use async_graphql::{InputObject, Lookahead, MaybeUndefined, SimpleObject};

use super::scalars::Json;
use crate::catalogue;
use crate::infra::error::Result;

/// An entry to add to the catalogue, or to replace the one of the same name.
#[derive(InputObject)]
pub struct EventTypeInput {
    /// The event's name.
    name: String,
    /// The category of events that are published without one.
    category: String,
    /// The read scopes that a reader needs, all of them. Default: `<category>:read`.
    scopes: Option<Vec<String>>,
    /// What the event means.
    description: Option<String>,
    /// A sample of the event's `data`.
    example: Option<Json>,
    /// A JSON Schema (2020-12) for the event's `data`. Left out, the entry keeps its schema; null removes it.
    schema: MaybeUndefined<Json>,
}

impl EventTypeInput {
    pub fn decode(self) -> Result<catalogue::EventTypeInput> {
        let Self { name, category, scopes, description, example, schema } = self;
        Ok(catalogue::EventTypeInput {
            name,
            category,
            scopes,
            description,
            example: Json::into_text(example)?,
            schema: Json::into_text_keeping_null(schema)?,
        })
    }
}

/// An entry of the organization's catalogue.
#[derive(SimpleObject)]
pub struct EventType {
    /// The event's name.
    name: String,
    /// The category of events that are published without one.
    category: String,
    /// The read scopes that a reader needs, all of them.
    scopes: Vec<String>,
    /// What the event means.
    description: Option<String>,
    /// A sample of the event's `data`.
    example: Option<Json>,
    /// The JSON Schema that a published `data` must pass.
    schema: Option<Json>,
}

impl EventType {
    pub(super) fn list<'a>(
        entries: impl IntoIterator<Item = &'a catalogue::EventType>,
        selection: &Lookahead,
    ) -> Vec<Self> {
        entries.into_iter().map(|entry| Self::selected(entry, selection)).collect()
    }

    /// The large fields are left empty unless they are selected.
    fn selected(entry: &catalogue::EventType, selection: &Lookahead) -> Self {
        let has = |field| selection.field(field).exists();
        Self {
            name: entry.name.clone(),
            category: entry.category.clone(),
            scopes: if has("scopes") { entry.scopes.clone().into() } else { Vec::new() },
            description: entry.description.as_ref().filter(|_| has("description")).cloned(),
            example: entry
                .example
                .as_deref()
                .filter(|_| has("example"))
                .and_then(|text| Json::of_text(text.get())),
            schema: entry
                .schema
                .as_ref()
                .filter(|_| has("schema"))
                .and_then(|schema| Json::of_text(schema.text().get())),
        }
    }
}
