//! An organization's event types: each one's category, and the scopes needed to see it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::PgConnection;

use super::{Grant, Organization, Scopes, organization, scope, type_access};
use crate::db::{self, Session};
use crate::error::{Error, Result};
use crate::event::json::Payload;
use crate::event::name;

/// Every node holds every catalogue in memory.
const MAX_TYPES: usize = 5000;
const MAX_EXAMPLE_BYTES: usize = 16 * 1024;

/// An entry of the catalogue.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct EventType {
    pub name: String,
    pub category: String,
    /// A reader needs all of these.
    #[schema(value_type = Vec<String>)]
    pub scopes: Scopes,
    pub description: Option<String>,
    /// A sample of the event's `data`.
    #[schema(value_type = Value)]
    pub example: Option<Box<RawValue>>,
    /// An event of this name but of another category also needs `<that category>:read`.
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub guards_other_categories: bool,
}

impl EventType {
    /// Whether an event of this category needs `<category>:read` besides the entry's scopes.
    #[inline]
    pub fn guards(&self, category: &str) -> bool {
        self.guards_other_categories && self.category != category
    }
}

/// An entry to add to the catalogue, or to replace the one of the same name.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventTypeInput {
    pub name: String,
    pub category: String,
    /// Read scopes. Default: `<category>:read`.
    pub scopes: Option<Vec<String>>,
    pub description: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub example: Option<Box<RawValue>>,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum BuiltIn {
    /// Locations, alarms, geofences, health, commands and messages of tracked devices
    Devices,
    /// Documents, recipients, templates, tasks, uploads and credit
    Documents,
}

impl BuiltIn {
    pub const ALL: [Self; 2] = [Self::Devices, Self::Documents];

    pub fn types(self) -> Vec<EventType> {
        let text = match self {
            Self::Devices => include_str!("catalogues/devices.json"),
            Self::Documents => include_str!("catalogues/documents.json"),
        };
        let inputs = serde_json::from_str(text).expect("built-in catalogues parse");
        validate(inputs).expect("built-in catalogues are valid")
    }
}

pub fn list(organization: &Organization) -> Vec<EventType> {
    let mut types: Vec<_> = organization.types.values().cloned().collect();
    types.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    types
}

pub async fn define(
    session: &Session,
    caller: &Grant,
    inputs: Vec<EventTypeInput>,
) -> Result<Vec<EventType>> {
    caller.require(scope::MANAGE_TYPES)?;
    let mut types = validate(inputs)?;
    let mut connection = session.connection().await?;
    let mut transaction = db::begin(&mut connection).await?;
    // The node's copy of the catalogue may be behind, and the checks need the entries being replaced.
    let current = organization::lock(&mut transaction, &caller.organization.id).await?.types;
    let added = types.iter().filter(|entry| !current.contains_key(&entry.name)).count();
    if current.len() + added > MAX_TYPES {
        return Err(Error::too_large("types", "a catalogue holds at most 5,000"));
    }
    for entry in &mut types {
        type_access::authorize(caller, current.get(&entry.name), entry)?;
    }
    store(&mut transaction, &caller.organization.id, &types).await?;
    transaction.commit().await?;
    Ok(types)
}

fn validate(inputs: Vec<EventTypeInput>) -> Result<Vec<EventType>> {
    if inputs.len() > 1000 {
        return Err(Error::too_large("types", "at most 1,000 per call"));
    }
    let mut seen = HashSet::new();
    let entry = |(index, input): (usize, EventTypeInput)| {
        let EventTypeInput { name, category, scopes, description, example } = input;
        let field = |field| format!("types[{index}].{field}");
        name::check(&field("name"), &name, name::ascii)?;
        name::check(&field("category"), &category, name::ascii)?;
        name::check(
            &field("description"),
            description.as_deref().unwrap_or(""),
            name::description,
        )?;
        if !seen.insert(name.clone()) {
            return Err(Error::invalid(&field("name"), "is given twice"));
        }
        let scopes = match scopes.filter(|scopes| !scopes.is_empty()) {
            Some(scopes) => Scopes::parse_reads(scopes)?,
            None => vec![scope::of_category(&category)].into(),
        };
        let example = example.map(Payload::object).transpose();
        let example = example.map_err(|flaw| Error::invalid(&field("example"), flaw))?;
        if example.as_ref().is_some_and(|example| example.as_str().len() > MAX_EXAMPLE_BYTES) {
            return Err(Error::too_large(&field("example"), "is larger than 16 KiB"));
        }
        let example = example.and_then(|it| RawValue::from_string(it.as_str().into()).ok());
        Ok(EventType {
            name,
            category,
            scopes,
            description,
            example,
            guards_other_categories: false,
        })
    };
    inputs.into_iter().enumerate().map(entry).collect()
}

pub(super) async fn store(
    db: &mut PgConnection,
    organization: &str,
    types: &[EventType],
) -> Result<()> {
    sqlx::query(include_str!("sql/store_types.sql"))
        .bind(organization)
        .bind(Vec::from_iter(types.iter().map(|it| &*it.name)))
        .bind(Vec::from_iter(types.iter().map(|it| &*it.category)))
        .bind(Vec::from_iter(types.iter().map(|it| serde_json::json!(it.scopes).to_string())))
        .bind(Vec::from_iter(types.iter().map(|it| it.description.as_deref())))
        .bind(Vec::from_iter(types.iter().map(|it| it.example.as_deref().map(RawValue::get))))
        .bind(Vec::from_iter(types.iter().map(|it| it.guards_other_categories)))
        .execute(db)
        .await?;
    Ok(())
}
