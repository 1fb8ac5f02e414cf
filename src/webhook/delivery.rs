//! The record of what was sent: one delivery for each event and webhook, with its attempts.
//!
//! A delivery that is not settled is in one of these states:
//!
//! | `status` | `next_attempt_at` | `queue_key` | Meaning |
//! |---|---|---|---|
//! | pending | null | null | Its first attempt is under way, and the webhook's cursor is still before it. |
//! | pending | null | an order key | It waits for the earlier deliveries with that key. |
//! | pending | null | 0 | It waits in the bulk queue. |
//! | pending | set | any but 0 | A ping, a redelivery, or an event whose order was turned off. |
//! | failed | set | any but 0 | A retry is scheduled. With an order key, later deliveries wait for it. |

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::event::EventId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Status {
    Pending,
    Delivered,
    Failed,
    Exhausted,
    Dismissed,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Delivered => "delivered",
            Self::Failed => "failed",
            Self::Exhausted => "exhausted",
            Self::Dismissed => "dismissed",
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
    /// Set while it keeps a place in the queue of its order key, or in the bulk queue.
    pub(super) queue_key: Option<i64>,
    #[sqlx(json)]
    pub attempts: Vec<Attempt>,
}

impl Delivery {
    pub fn memory_bytes(&self) -> usize {
        let attempt_bytes = |attempt: &Attempt| {
            let texts = attempt.response_body.iter().chain(&attempt.error);
            size_of::<Attempt>() + texts.map(String::len).sum::<usize>()
        };
        size_of::<Self>()
            + self.event_type.len()
            + self.attempts.iter().map(attempt_bytes).sum::<usize>()
    }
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

/// A delivery's id is the event's tick followed by the random half of the webhook's id. So every node
/// computes the same id for the same delivery.
pub(super) fn id(event: EventId, webhook: Uuid) -> Uuid {
    EventId::from_tick(event.tick(), webhook.as_u64_pair().1).into()
}

/// The first and last id that a delivery of this event can have.
pub(super) fn id_range(event: EventId) -> (EventId, EventId) {
    (EventId::from_tick(event.tick(), 0), EventId::from_tick(event.tick(), u64::MAX))
}
