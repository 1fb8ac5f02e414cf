//! Webhooks and deliveries, as GraphQL types.

use async_graphql::{ComplexObject, Context, Enum, ID, InputObject, MaybeUndefined, SimpleObject};

use super::context::call;
use super::filters::Condition;
use super::scalars::{DateTime, Json};
use crate::infra::error::Result;
use crate::webhook::{self, Explanation, Rotated, Settings, delivery};

/// A new webhook.
#[derive(InputObject)]
pub struct WebhookInput {
    /// https, at a public address.
    url: String,
    /// For people.
    description: Option<String>,
    /// Event names, `prefix.*` or `*`. Absent or empty: all that the client's scopes allow, future ones too.
    types: Option<Vec<String>>,
    /// Device uids. Absent or empty: no device filter.
    devices: Option<Vec<String>>,
    /// Group ids. Absent or empty: no group filter.
    groups: Option<Vec<String>>,
    /// Only events for which all of these hold.
    #[graphql(name = "where")]
    conditions: Option<Vec<Condition>>,
    /// Default: EXPONENTIAL; STEPPED for a client with the PARTNER envelope.
    retry_policy: Option<RetryPolicy>,
    /// Retries after the first attempt, 0 to 10. Default: 5; 4 for STEPPED; one for each wait of CUSTOM.
    max_retries: Option<i32>,
    /// The waits in seconds, for CUSTOM only.
    retry_schedule: Option<Vec<i32>>,
    /// Requests in flight to this endpoint across all nodes, 1 to 64. Default: 1.
    max_concurrency: Option<i32>,
    /// Start after this cursor instead of now.
    since: Option<ID>,
}

impl WebhookInput {
    pub fn decode(self) -> Result<Settings> {
        Ok(Settings {
            url: Some(self.url),
            description: Some(self.description),
            types: self.types,
            devices: self.devices,
            groups: self.groups,
            retry_policy: self.retry_policy.map(Into::into),
            max_retries: self.max_retries,
            retry_schedule: self.retry_schedule,
            max_concurrency: self.max_concurrency,
            since: self.since.map(|id| id.0),
            conditions: Condition::decode_list(self.conditions)?,
            ..Settings::default()
        })
    }
}

/// A field that is left out keeps its value.
#[derive(InputObject)]
pub struct WebhookPatch {
    /// An empty URL pauses the webhook.
    url: Option<String>,
    /// Null removes it.
    description: MaybeUndefined<String>,
    /// False pauses the webhook. It keeps its place, and later continues from it.
    active: Option<bool>,
    /// Empty: all that the client's scopes allow.
    types: Option<Vec<String>>,
    /// Empty: no device filter.
    devices: Option<Vec<String>>,
    /// Empty: no group filter.
    groups: Option<Vec<String>>,
    /// Only events for which all of these hold. Empty: no condition.
    #[graphql(name = "where")]
    conditions: Option<Vec<Condition>>,
    /// A new policy brings its default `maxRetries`, unless that is given too.
    retry_policy: Option<RetryPolicy>,
    /// Retries after the first attempt, 0 to 10.
    max_retries: Option<i32>,
    /// The waits in seconds, for CUSTOM only.
    retry_schedule: Option<Vec<i32>>,
    /// Requests in flight to this endpoint across all nodes, 1 to 64.
    max_concurrency: Option<i32>,
}

impl WebhookPatch {
    pub fn decode(self) -> Result<Settings> {
        Ok(Settings {
            url: self.url,
            description: self.description.into(),
            active: self.active,
            types: self.types,
            devices: self.devices,
            groups: self.groups,
            retry_policy: self.retry_policy.map(Into::into),
            max_retries: self.max_retries,
            retry_schedule: self.retry_schedule,
            max_concurrency: self.max_concurrency,
            conditions: Condition::decode_list(self.conditions)?,
            ..Settings::default()
        })
    }
}

/// How long to wait between attempts.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "webhook::RetryPolicy")]
enum RetryPolicy {
    /// 2, 4, 8, 16... minutes.
    Exponential,
    /// Every 5 minutes.
    Fixed,
    /// 1 s, 5 s, 30 s, 2 min, then every 10 min.
    Stepped,
    /// The waits of `retrySchedule`.
    Custom,
    /// No retry: a failure is a dead letter at once.
    None,
}

/// An endpoint that is sent events.
#[derive(SimpleObject)]
#[graphql(complex)]
pub struct Webhook {
    /// The webhook's id.
    id: ID,
    /// Where requests go.
    url: String,
    /// For people.
    description: Option<String>,
    /// False while it is paused, or has no URL.
    active: bool,
    /// Set when the gateway paused it.
    paused_reason: Option<String>,
    /// The event types that it is sent. Empty: all.
    types: Vec<String>,
    /// Its device filter. Empty: none.
    devices: Vec<String>,
    /// Its group filter. Empty: none.
    groups: Vec<String>,
    /// Its conditions, as a list. Null if it has none.
    #[graphql(name = "where")]
    conditions: Option<Json>,
    /// How long it waits between attempts.
    retry_policy: RetryPolicy,
    /// Retries after the first attempt.
    max_retries: usize,
    /// The waits in seconds that the policy comes to.
    retry_schedule: Vec<i32>,
    /// Requests in flight to this endpoint across all nodes.
    max_concurrency: i32,
    /// When an attempt last succeeded.
    last_success_at: Option<DateTime>,
    /// Set when retention removed events before they were sent.
    missed_events_before: Option<DateTime>,
    /// Rises with every change; see `expectedVersion`.
    version: i32,
    /// When it was created.
    created_at: DateTime,
    #[graphql(skip)]
    stored: webhook::Webhook,
}

#[ComplexObject]
impl Webhook {
    /// Age of the oldest event that waits for its first attempt; 0 when caught up.
    async fn lag_seconds(&self, ctx: &Context<'_>) -> Result<i64> {
        call(ctx)?.webhooks().lag_seconds(&self.stored).await
    }
}

impl From<webhook::Webhook> for Webhook {
    fn from(stored: webhook::Webhook) -> Self {
        Self {
            id: stored.id.into(),
            url: stored.url.clone(),
            description: stored.description.clone(),
            active: stored.is_active(),
            paused_reason: stored.paused_reason.clone(),
            types: stored.filter.types.to_vec(),
            devices: stored.filter.devices.to_vec(),
            groups: stored.filter.groups.to_vec(),
            conditions: stored.filter.conditions.text().and_then(Json::of_text),
            retry_policy: stored.retry_policy.into(),
            max_retries: stored.retry_schedule.len(),
            retry_schedule: stored.retry_schedule.clone(),
            max_concurrency: stored.max_concurrency,
            last_success_at: stored.last_success_at.map(Into::into),
            missed_events_before: stored.missed_events_before.map(Into::into),
            version: stored.version,
            created_at: stored.created_at.into(),
            stored,
        }
    }
}

/// A webhook with its new secret.
#[derive(SimpleObject)]
pub struct WebhookWithSecret {
    /// The webhook.
    webhook: Webhook,
    /// The key of both signatures. It is shown only here.
    secret: String,
    /// Until then the previous secret signs too.
    overlap_ends_at: Option<DateTime>,
}

impl From<Rotated> for WebhookWithSecret {
    fn from(Rotated { webhook, secret, overlap_ends_at }: Rotated) -> Self {
        Self {
            webhook: webhook.into(),
            secret: secret.expose().into(),
            overlap_ends_at: overlap_ends_at.map(Into::into),
        }
    }
}

/// Where a delivery stands.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "delivery::Status")]
pub enum DeliveryStatus {
    /// The first attempt is under way, or a ping or a replay is queued.
    Pending,
    /// The endpoint answered 2xx.
    Delivered,
    /// The last attempt failed, and a retry is scheduled.
    Failed,
    /// No retry is left: a dead letter.
    Exhausted,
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
    /// Oldest first.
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
