use sqlx::PgConnection;

use crate::db::{self, ServerId};
use crate::error::{Error, Result};
use crate::event::EventId;

/// Where everything that a node follows stands, in one cheap query.
#[derive(Debug, sqlx::FromRow)]
pub struct Pulse {
    pub head: EventId,
    /// No honest cursor lies past this one.
    pub latest: EventId,
    pub last_tick: i64,
    pub journal: i64,
    pub server: ServerId,
    is_read_only: bool,
    oldest_schema_version: i64,
}

impl Pulse {
    pub async fn take(db: &mut PgConnection) -> Result<Self> {
        Ok(sqlx::query_as(include_str!("sql/pulse.sql")).fetch_one(db).await?)
    }

    /// As [`take`](Self::take), but fails on a database that a node must not serve from.
    pub async fn take_for_node(db: &mut PgConnection) -> Result<Self> {
        let pulse = Self::take(db).await?;
        if pulse.is_read_only {
            return Err(Error::ReadOnly);
        }
        if pulse.oldest_schema_version > db::schema_version() {
            return Err(Error::Unavailable("The database now needs a later release of Feedgate."));
        }
        Ok(pulse)
    }
}
