//! Keeps event ids rising when the database's address starts to lead to another server.
//!
//! A promoted standby may have missed the last commits, and its clock may be behind. It could then assign
//! ids below cursors that readers already hold, and they would miss those events. So a node appends to a
//! server only after [`adopt_server`] has moved that server's counters forward.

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
    /// The tick that the previous server's clock would show now. Any id that it assigned after the last
    /// poll is below this.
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
