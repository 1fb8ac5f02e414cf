//! Deliveries, as GraphQL types.

use async_graphql::{Enum, ID, SimpleObject};

use super::scalars::DateTime;
use crate::webhook::{self, Explanation, delivery};

/// Where a delivery stands.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "delivery::Status")]
pub enum DeliveryStatus {
    /// The first attempt is under way or waits for an earlier event, or a ping or a replay is queued.
    Pending,
    /// The endpoint answered 2xx.
    Delivered,
    /// The last attempt failed, and a retry is scheduled.
    Failed,
    /// No retry is left: a dead letter.
    Exhausted,
    /// A dead letter that was taken off the list.
    Dismissed,
}

/// One event's way to one webhook.
#[derive(SimpleObject)]
pub struct Delivery {
    /// The delivery's id.
    id: ID,
    /// The webhook that it goes to.
    webhook_id: ID,
    /// The event that it carries.
    event_id: ID,
    /// That event's name.
    event_type: String,
    /// Where it stands.
    status: DeliveryStatus,
    /// How many attempts have been made.
    attempt_count: i32,
    /// When the next attempt is due, if there will be one.
    next_attempt_at: Option<DateTime>,
    /// The last 50, oldest first.
    attempts: Vec<Attempt>,
}

impl From<delivery::Delivery> for Delivery {
    fn from(delivery: delivery::Delivery) -> Self {
        let attempt = |attempt| {
            let delivery::Attempt {
                number,
                at,
                duration_ms,
                response_status,
                response_body,
                error,
            } = attempt;
            Attempt { number, at: at.into(), duration_ms, response_status, response_body, error }
        };
        Self {
            id: delivery.id.into(),
            webhook_id: delivery.webhook_id.into(),
            event_id: delivery.event_id.into(),
            event_type: delivery.event_type,
            status: delivery.status.into(),
            attempt_count: delivery.attempt_count,
            next_attempt_at: delivery.next_attempt_at.map(Into::into),
            attempts: delivery.attempts.into_iter().map(attempt).collect(),
        }
    }
}

/// One request to an endpoint.
#[derive(SimpleObject)]
struct Attempt {
    /// From 1, as sent in `X-Delivery-Attempt`.
    number: i32,
    /// When it started.
    at: DateTime,
    /// How long it took.
    duration_ms: i32,
    /// Null if there was no response.
    response_status: Option<u16>,
    /// Cut to 256 characters.
    response_body: Option<String>,
    /// Why there was no response. Cut to 256 characters.
    error: Option<String>,
}

/// A page of deliveries.
#[derive(SimpleObject)]
pub struct DeliveryPage {
    /// Newest event first.
    deliveries: Vec<Delivery>,
    /// Pass it as `after` for the next page. Null when hasMore is false.
    next_cursor: Option<ID>,
    /// Whether there are older deliveries.
    has_more: bool,
}

impl From<webhook::DeliveryList> for DeliveryPage {
    fn from(webhook::DeliveryList { deliveries, has_more }: webhook::DeliveryList) -> Self {
        let next_cursor = deliveries.last().filter(|_| has_more).map(|last| last.id.into());
        Self { deliveries: deliveries.into_iter().map(Into::into).collect(), next_cursor, has_more }
    }
}

/// Why an event did or did not go to a webhook.
#[derive(SimpleObject)]
pub struct DeliveryExplanation {
    /// Whether the event is one for this webhook.
    matches: bool,
    /// In a sentence.
    reason: String,
    /// Null until the first attempt has been made.
    delivery: Option<Delivery>,
}

impl From<Explanation> for DeliveryExplanation {
    fn from(Explanation { matches, reason, delivery }: Explanation) -> Self {
        Self { matches, reason, delivery: delivery.map(Into::into) }
    }
}
