use sqlx::PgConnection;

use crate::error::Result;
use crate::event::EventId;

/// Where everything that a node follows stands, in one cheap query.
#[derive(Debug, sqlx::FromRow)]
pub struct Pulse {
    pub head: EventId,
    /// No honest cursor lies past this one.
    pub latest: EventId,
    pub last_tick: i64,
    pub journal: i64,
}

impl Pulse {
    pub async fn take(db: &mut PgConnection) -> Result<Self> {
        Ok(sqlx::query_as(include_str!("sql/pulse.sql")).fetch_one(db).await?)
    }
}
