//! The journal of changes to organizations, clients, revocations and webhooks, and of erasures.
//!
//! Triggers write it, and number its rows without gaps. Every node follows it to keep its caches current.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use sqlx::PgConnection;

use crate::infra::db::batch::ExpiredRows;
use crate::infra::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Kind {
    /// Its settings or its catalogue, or its deletion.
    Organization,
    Client,
    Revocation,
    Webhook,
    Erasure,
}

#[derive(Debug, sqlx::FromRow)]
pub struct Change {
    pub kind: Kind,
    pub organization: String,
    pub key: String,
}

/// A hash of what a change is about, such as one client. A connection keeps those that concern it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ChangeKey(u64);

impl ChangeKey {
    /// `key` is the client's id, the revoked user's id, the event type's name, or else the organization's id again.
    pub fn new(kind: Kind, organization: &str, key: &str) -> Self {
        Self(FixedState::default().hash_one((kind, organization, key)))
    }
}

impl Change {
    pub fn change_key(&self) -> ChangeKey {
        ChangeKey::new(self.kind, &self.organization, &self.key)
    }
}

#[derive(Debug)]
pub enum Changes {
    These(Vec<Change>),
    /// The journal does not reach back far enough: anything may have changed.
    Unknown,
}

impl Changes {
    pub async fn between(db: &mut PgConnection, after: i64, upto: i64) -> Result<Self> {
        let changes: Vec<Change> = sqlx::query_as(
            "select kind, organization, key from feedgate.journal where position > $1 and position <= $2",
        )
        .bind(after)
        .bind(upto)
        .fetch_all(db)
        .await?;
        Ok(if changes.len() as i64 == upto - after { Self::These(changes) } else { Self::Unknown })
    }

    /// The changes of one kind, or `None` if they are not known.
    pub fn of(&self, kind: Kind) -> Option<Vec<&Change>> {
        let Self::These(changes) = self else { return None };
        Some(changes.iter().filter(|change| change.kind == kind).collect())
    }

    /// As [`of`](Self::of), for kinds whose keys are UUIDs.
    pub fn ids(&self, kind: Kind) -> Option<Vec<uuid::Uuid>> {
        Some(self.of(kind)?.iter().filter_map(|change| change.key.parse().ok()).collect())
    }
}

/// A node that is further behind than this reads everything again.
pub const EXPIRED_CHANGES: ExpiredRows =
    ExpiredRows { table: "journal", condition: "at < now() - interval '1 hour'" };
