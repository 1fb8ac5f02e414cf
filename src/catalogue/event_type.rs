//! One entry of a catalogue, and the rules for defining one.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::schema::Schema;
use crate::event::json::{self, Payload};
use crate::event::limited_json;
use crate::event::name;
use crate::infra::error::{Error, Result};
use crate::limits;
use crate::scope::{self, Scopes};

/// An entry of the catalogue.
#[derive(Debug, Clone, Serialize)]
pub struct EventType {
    pub name: String,
    pub category: String,
    /// A reader needs all of these.
    pub scopes: Scopes,
    pub description: Option<String>,
    /// A sample of the event's `data`.
    pub example: Option<Box<RawValue>>,
    /// Every published `data` must pass it.
    pub schema: Option<Schema>,
    /// An event of this name but of another category also needs `<that category>:read`.
    #[serde(skip_serializing)]
    pub guards_other_categories: bool,
}

impl EventType {
    /// Whether an event of this category needs `<category>:read` besides the entry's scopes.
    #[inline]
    pub fn guards(&self, category: &str) -> bool {
        self.guards_other_categories && self.category != category
    }

    /// What it counts for in the limit on a catalogue's size.
    pub fn stored_bytes(&self) -> usize {
        self.name.len()
            + self.category.len()
            + self.scopes.stored_bytes()
            + self.description.as_ref().map_or(0, String::len)
            + self.example.as_ref().map_or(0, |example| example.get().len())
            + self.schema.as_ref().map_or(0, |schema| schema.text().get().len())
    }
}

/// An entry to add to the catalogue, or to replace the one of the same name.
#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct EventTypeInput {
    pub name: String,
    pub category: String,
    /// Read scopes. Default: `<category>:read`.
    #[serde(default, deserialize_with = "limited_json::optional_list")]
    pub scopes: Option<Vec<String>>,
    pub description: Option<String>,
    pub example: Option<Box<RawValue>>,
    /// Left out, the entry keeps the schema that it has. A JSON null removes that.
    #[serde(default, deserialize_with = "json::keep_null")]
    pub schema: Option<Box<RawValue>>,
}

/// A valid entry that is not stored yet.
pub struct Definition {
    pub entry: EventType,
    /// The input gave no `schema`, not even null.
    pub keeps_schema: bool,
}

json::deserialize_from_object_only!(EventTypeInput, "an event type as a JSON object");

pub fn validate(inputs: Vec<EventTypeInput>) -> Result<Vec<Definition>> {
    limits::TYPES_PER_CALL.check("types", inputs.len())?;
    let mut seen = HashSet::new();
    let mut types = Vec::with_capacity(inputs.len());
    for (index, input) in inputs.into_iter().enumerate() {
        let keeps_schema = input.schema.is_none();
        let entry = input.into_entry().map_err(|error| error.in_item("types", index))?;
        if !seen.insert(entry.name.clone()) {
            return Err(Error::invalid("name", "is given twice").in_item("types", index));
        }
        types.push(Definition { entry, keeps_schema });
    }
    Ok(types)
}

impl EventTypeInput {
    fn into_entry(self) -> Result<EventType> {
        let Self { name, category, scopes, description, example, schema } = self;
        name::check("name", &name, name::ascii)?;
        name::check("category", &category, name::ascii)?;
        name::check("description", description.as_deref().unwrap_or(""), name::description)?;
        let scopes = match scopes.filter(|scopes| !scopes.is_empty()) {
            Some(scopes) => Scopes::parse_reads(scopes).map_err(|error| match error.problem() {
                // The item that the error will name is the type, so the scope's own index is left out.
                Some(problem) if problem.item.is_some() => Error::invalid("scopes", &problem.cause),
                _ => error,
            })?,
            None => vec![scope::of_category(&category)].into(),
        };
        let example = example.map(compact_example).transpose()?;
        let schema = schema.filter(|text| text.get() != "null").map(Schema::new).transpose()?;
        Ok(EventType {
            name,
            category,
            scopes,
            description,
            example,
            schema,
            guards_other_categories: false,
        })
    }
}

fn compact_example(example: Box<RawValue>) -> Result<Box<RawValue>> {
    let example = Payload::object(example).map_err(|cause| Error::invalid("example", cause))?;
    limits::EXAMPLE.check("example", example.as_str().len())?;
    Ok(RawValue::from_string(example.as_str().into()).expect("a payload is valid JSON"))
}
