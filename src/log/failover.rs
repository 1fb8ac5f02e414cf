//! Carrying on without a gap when the database's address leads to another server.
//!
//! A standby may have missed the last commits, and its clock may be behind. Left alone, it would mint ids
//! below cursors that readers already hold. So a node appends only to a server that it has adopted.

use std::time::Instant;

use chrono::Utc;
use sqlx::PgConnection;

use crate::event::EventId;
use crate::infra::db::ServerId;
use crate::infra::error::Result;

/// What a node knew of the server that it followed until now.
#[derive(Debug, Clone, Copy)]
pub struct PreviousServer {
    /// The highest cursor that it could have handed out, as of `asked_at`.
    pub latest: EventId,
    pub asked_at: Instant,
    pub journal: i64,
}

impl PreviousServer {
    /// What its clock would show now. Ids that it minted after the last poll are below this too.
    fn tick_now(self) -> i64 {
        self.latest.tick() + ((self.asked_at.elapsed().as_millis() as i64 + 1) << 12)
    }
}

/// Moves the server's counters past all that `previous` can have given out, and returns its id.
pub async fn adopt_server(
    db: &mut PgConnection,
    previous: Option<PreviousServer>,
) -> Result<ServerId> {
    let server = sqlx::query_scalar("select feedgate.adopt_server($1, $2, $3)")
        .bind(previous.map(PreviousServer::tick_now))
        .bind(previous.map(|previous| previous.journal))
        .bind(Utc::now().timestamp_millis())
        .fetch_one(db)
        .await?;
    Ok(server)
}

/// Whether the log reaches `cursor`, which is the last event that a node saw on another server.
pub async fn has_reached(db: &mut PgConnection, cursor: EventId) -> Result<bool> {
    Ok(sqlx::query_scalar(include_str!("sql/has_reached.sql")).bind(cursor).fetch_one(db).await?)
}

/// Stores how far new ids run ahead of this node's clock, for a node that starts after a failover.
pub(super) async fn record_clock_lead(db: &mut PgConnection, server: ServerId) -> Result<()> {
    let record = sqlx::query(include_str!("sql/record_clock_lead.sql"));
    record.bind(server).bind(Utc::now().timestamp_millis()).execute(db).await?;
    Ok(())
}
