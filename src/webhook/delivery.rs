//! The record of what was sent: one delivery for each event and webhook, with its attempts.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Webhooks;
use crate::db;
use crate::error::Result;
use crate::event::EventId;
use crate::replay::Limit;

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
pub(super) fn id_range(event: EventId) -> (EventId, EventId) {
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
        let mut connection = self.session.connection().await?;
        let mut transaction = db::begin_with_custom_plans(&mut connection).await?;
        let mut deliveries: Vec<Delivery> = sqlx::query_as(include_str!("sql/deliveries.sql"))
            .bind(client.id)
            .bind(query.webhook_id)
            .bind(query.event_id)
            .bind(query.status)
            .bind(low)
            .bind(high)
            .bind(is_backwards)
            .bind(query.limit.get() as i64 + 1)
            .fetch_all(&mut *transaction)
            .await?;
        transaction.commit().await?;
        let has_more = deliveries.len() > query.limit.get();
        deliveries.truncate(query.limit.get());
        if is_backwards {
            deliveries.reverse();
        }
        Ok(Page { deliveries, has_more })
    }
}
