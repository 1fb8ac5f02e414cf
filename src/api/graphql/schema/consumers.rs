//! Named consumers, as GraphQL types.

use async_graphql::{Context, Enum, ID, SimpleObject};

use crate::feed;
use crate::feed::position_table::StoredConsumer;
use crate::infra::error::Result;
use crate::service::{Backlog, Call};

/// When a named consumer's position moves.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "feed::Acknowledgement")]
pub enum Acknowledgement {
    /// When the application calls `acknowledge`. A crash repeats work and never loses it.
    Explicit,
    /// When the client library has received the event. For screens; only on graphql-transport-ws.
    OnReceipt,
}

/// A named position on one feed.
#[derive(SimpleObject)]
pub struct Consumer {
    /// What its subscription or replay passes as `consumer`.
    name: String,
    /// The user whose feed it reads. If this and `groupId` are null, it reads all that the token may see.
    user_id: Option<String>,
    /// The group whose feed it reads.
    group_id: Option<String>,
    /// The last event acknowledged, or where the consumer started.
    cursor: ID,
    /// How many matching events lie after the cursor, counted up to 1,000. An unread badge can show it.
    pending: usize,
    /// Age of the oldest of those; 0 when there is none.
    lag_seconds: i64,
}

impl Consumer {
    /// The log is read only if the selection needs it.
    pub async fn measure(ctx: &Context<'_>, call: &Call, stored: StoredConsumer) -> Result<Self> {
        let needs_backlog =
            ["pending", "lagSeconds"].iter().any(|name| ctx.look_ahead().field(name).exists());
        let backlog = if needs_backlog { call.backlog(&stored).await? } else { Backlog::default() };
        Ok(Self {
            name: stored.consumer.name,
            user_id: stored.consumer.target.user_id,
            group_id: stored.consumer.target.group_id,
            cursor: stored.cursor.into(),
            pending: backlog.count,
            lag_seconds: backlog.lag().num_seconds(),
        })
    }
}
