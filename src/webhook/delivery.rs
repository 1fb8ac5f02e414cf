//! The record of what was sent: one delivery for each event and webhook, with its attempts.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::Webhooks;
use crate::error::Result;
use crate::event::EventId;
use crate::replay::Limit;

const SWEEP_BATCH: u64 = 20_000;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type, utoipa::ToSchema,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
#[schema(as = DeliveryStatus)]
pub enum Status {
    Pending,
    Delivered,
    Failed,
    Exhausted,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
            Self::Exhausted => "exhausted",
        }
    }
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Delivery {
    pub id: Uuid,
    pub webhook_id: Uuid,
    pub event_id: EventId,
    pub event_type: String,
    pub status: Status,
    pub attempt_count: i32,
    pub next_attempt_at: Option<DateTime<Utc>>,
    #[sqlx(json)]
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub number: i32,
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub at: DateTime<Utc>,
    pub duration_ms: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The event's tick and the webhook's random half: every node arrives at the same id.
pub(super) fn id(event: EventId, webhook: Uuid) -> Uuid {
    EventId::from_tick(event.tick(), webhook.as_u64_pair().1).into()
}

/// The first and last id that a delivery of this event can have.
fn id_range(event: EventId) -> (EventId, EventId) {
    (EventId::from_tick(event.tick(), 0), EventId::from_tick(event.tick(), u64::MAX))
}

#[derive(Debug, Clone, Copy)]
pub enum Start {
    Newest,
    /// Older than this delivery.
    After(EventId),
    /// The page just before this delivery: newer ones.
    Before(EventId),
}

pub struct Query {
    pub webhook_id: Option<Uuid>,
    pub event_id: Option<EventId>,
    pub status: Option<Status>,
    pub start: Start,
    pub limit: Limit,
}

/// Newest first.
pub struct Page {
    pub deliveries: Vec<Delivery>,
    /// In the direction of travel.
    pub has_more: bool,
}

impl Webhooks<'_> {
    pub async fn deliveries(self, query: Query) -> Result<Page> {
        let client = self.reader()?;
        if let Some(id) = query.webhook_id {
            self.get(id).await?;
        }
        let (low, high) = query.event_id.map_or((EventId::MIN, EventId::MAX), id_range);
        let (low, high) = match query.start {
            Start::Newest => (low, high),
            Start::After(id) => (low, high.min(id)),
            Start::Before(id) => (low.max(id), high),
        };
        let is_backwards = matches!(query.start, Start::Before(_));
        // Planned anew each time, so that the conditions and the order that are not in use fall away.
        let mut deliveries: Vec<Delivery> = sqlx::query_as(include_str!("sql/deliveries.sql"))
            .persistent(false)
            .bind(client.id)
            .bind(query.webhook_id)
            .bind(query.event_id)
            .bind(query.status)
            .bind(low)
            .bind(high)
            .bind(is_backwards)
            .bind(query.limit.get() as i64 + 1)
            .fetch_all(&mut *self.session.connection().await?)
            .await?;
        let has_more = deliveries.len() > query.limit.get();
        deliveries.truncate(query.limit.get());
        if is_backwards {
            deliveries.reverse();
        }
        Ok(Page { deliveries, has_more })
    }
}

/// Deletes the deliveries of erased events, in the erasure's transaction.
pub async fn erase(db: &mut PgConnection, events: &[EventId]) -> Result<()> {
    // Waits for batches of attempts that are being recorded, and holds back later ones.
    sqlx::query("select pg_advisory_xact_lock(1717920103, 4)").execute(&mut *db).await?;
    let (lows, highs): (Vec<_>, Vec<_>) = events.iter().copied().map(id_range).unzip();
    sqlx::query(include_str!("sql/erase.sql"))
        .bind(events)
        .bind(lows)
        .bind(highs)
        .execute(db)
        .await?;
    Ok(())
}

/// Deletes the deliveries of events that retention has removed.
pub async fn sweep(db: &mut PgConnection, purged_to: EventId) -> Result<()> {
    let statement = "delete from feedgate.deliveries where id = any(array(
                       select id from feedgate.deliveries where id <= $1 order by id limit $2))";
    loop {
        let delete = sqlx::query(statement).persistent(false).bind(id_range(purged_to).1);
        if delete.bind(SWEEP_BATCH as i64).execute(&mut *db).await?.rows_affected() < SWEEP_BATCH {
            return Ok(());
        }
    }
}
