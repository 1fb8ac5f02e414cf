//! Webhooks, as GraphQL types.

use async_graphql::{ComplexObject, Context, Enum, ID, SimpleObject};
use tokio::sync::OnceCell;

use super::context::call;
use super::scalars::{DateTime, Json};
use super::webhook_settings::{OrderKey, RetryPolicy};
use crate::infra::error::Result;
use crate::webhook::{self, Rotated};

/// How a webhook's endpoint is doing.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "webhook::Health")]
enum WebhookHealth {
    /// The last attempt succeeded, or there has been none.
    Healthy,
    /// The last attempt failed.
    Failing,
    /// The receiver is down or asked for a pause. Events wait, and spend no retries.
    Held,
    /// It is not active.
    Paused,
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
    /// Requests of every kind to this endpoint, across all nodes. Null: no limit.
    rate_per_second: Option<i32>,
    /// Which events must arrive in order.
    order_by: OrderKey,
    /// The names of its custom headers.
    header_names: Vec<String>,
    /// How its endpoint is doing.
    health: WebhookHealth,
    /// When a held webhook is tried next.
    held_until: Option<DateTime>,
    /// Until then the previous secret signs too.
    overlap_ends_at: Option<DateTime>,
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
    /// It is counted once, however many aliases select it.
    #[graphql(skip)]
    dead_letters: OnceCell<i64>,
}

#[ComplexObject]
impl Webhook {
    /// Age of the oldest event that waits for its first attempt; 0 when caught up.
    async fn lag_seconds(&self, ctx: &Context<'_>) -> Result<i64> {
        call(ctx)?.webhooks().lag_seconds(&self.stored).await
    }

    /// Counted up to 10,000.
    async fn dead_letter_count(&self, ctx: &Context<'_>) -> Result<i64> {
        let webhooks = call(ctx)?.webhooks();
        self.dead_letters
            .get_or_try_init(|| webhooks.dead_letter_count(&self.stored))
            .await
            .copied()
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
            rate_per_second: stored.rate_per_second,
            order_by: stored.order_by.into(),
            header_names: stored.headers.names.clone(),
            health: stored.health().into(),
            held_until: stored.held_until().map(Into::into),
            overlap_ends_at: stored.secrets.overlap_ends_at().map(Into::into),
            last_success_at: stored.last_success_at.map(Into::into),
            missed_events_before: stored.missed_events_before.map(Into::into),
            version: stored.version,
            created_at: stored.created_at.into(),
            stored,
            dead_letters: OnceCell::new(),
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
    fn from(Rotated { webhook, secret }: Rotated) -> Self {
        Self {
            overlap_ends_at: webhook.secrets.overlap_ends_at().map(Into::into),
            webhook: webhook.into(),
            secret: secret.expose().into(),
        }
    }
}
