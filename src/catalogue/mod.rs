//! An organization's event types: the category of each, and the scopes that it takes to see it.
//!
//! Every node holds every catalogue in memory. After a change it reads only the entries that changed, so
//! a large catalogue does not delay other organizations' access changes.

mod built_in;
mod event_type;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::value::RawValue;
use sqlx::PgConnection;
use sqlx::types::Json;

pub use built_in::BuiltIn;
pub use event_type::{EventType, EventTypeInput, validate};

use crate::infra::error::Result;
use crate::limits;

#[derive(Default)]
pub struct Catalogue {
    types: HashMap<String, Arc<EventType>>,
    /// The revisions of the rows that `types` were read from. See `sql/load.sql`.
    revisions: HashSet<i64>,
}

#[derive(sqlx::FromRow)]
struct Row {
    organization: String,
    name: String,
    revision: i64,
    entry: Option<Json<EventType>>,
}

impl Catalogue {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&EventType> {
        self.types.get(name).map(Arc::as_ref)
    }

    /// Every entry, in order of name.
    pub fn list(&self) -> Vec<&EventType> {
        let mut types = Vec::from_iter(self.types.values().map(Arc::as_ref));
        types.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        types
    }

    /// Fails if storing `types` would take the catalogue past its limits. One that is already past them may
    /// still be changed, as long as it does not grow.
    pub fn check_room_for(&self, types: &[EventType]) -> Result<()> {
        let replaced = Vec::from_iter(types.iter().filter_map(|entry| self.get(&entry.name)));
        limits::EVENT_TYPES.check("types", self.types.len() + types.len() - replaced.len())?;

        let added_bytes: usize = types.iter().map(EventType::stored_bytes).sum();
        let removed_bytes: usize = replaced.iter().map(|entry| entry.stored_bytes()).sum();
        if added_bytes > removed_bytes {
            let bytes: usize = self.types.values().map(|entry| entry.stored_bytes()).sum();
            limits::CATALOGUE_BYTES.check("types", bytes + added_bytes - removed_bytes)?;
        }
        Ok(())
    }

    /// Every organization's catalogue. An organization with no event types has none.
    pub async fn load_all(db: &mut PgConnection) -> Result<HashMap<String, Self>> {
        let mut catalogues = HashMap::<String, Self>::default();
        let nothing_known = Self::default();
        for row in nothing_known.fetch_rows(db, None).await? {
            catalogues.entry(row.organization.clone()).or_default().add(row, &nothing_known);
        }
        Ok(catalogues)
    }

    /// The organization's catalogue as it is now. Entries that have not changed are shared with `self`.
    pub async fn reload(&self, db: &mut PgConnection, organization: &str) -> Result<Self> {
        let mut current = Self::default();
        for row in self.fetch_rows(db, Some(organization)).await? {
            current.add(row, self);
        }
        Ok(current)
    }

    async fn fetch_rows(
        &self,
        db: &mut PgConnection,
        organization: Option<&str>,
    ) -> Result<Vec<Row>> {
        let known = Vec::from_iter(self.revisions.iter().copied());
        let load = sqlx::query_as(include_str!("sql/load.sql")).bind(organization).bind(known);
        Ok(load.fetch_all(db).await?)
    }

    fn add(&mut self, row: Row, known: &Self) {
        let changed = row.entry.map(|Json(entry)| Arc::new(entry));
        if let Some(entry) = changed.or_else(|| known.types.get(&row.name).cloned()) {
            self.types.insert(row.name, entry);
            self.revisions.insert(row.revision);
        }
    }
}

#[cfg(test)]
impl FromIterator<EventType> for Catalogue {
    fn from_iter<I: IntoIterator<Item = EventType>>(entries: I) -> Self {
        let types = entries.into_iter().map(|entry| (entry.name.clone(), entry.into())).collect();
        Self { types, ..Self::default() }
    }
}

/// Adds entries to an organization's catalogue, or replaces those of the same name.
pub async fn store(db: &mut PgConnection, organization: &str, types: &[EventType]) -> Result<()> {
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
