//! A webhook's settings, as GraphQL input types.

use async_graphql::{Enum, ID, InputObject, MaybeUndefined};

use super::filters::Condition;
use crate::infra::error::Result;
use crate::webhook::{self, Settings};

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
    /// Requests of every kind to this endpoint, across all nodes, 1 to 100,000. Default: no limit.
    rate_per_second: Option<i32>,
    /// Which events must arrive in order. Default: NONE.
    order_by: Option<OrderKey>,
    /// Sent with every request.
    headers: Option<Vec<HeaderInput>>,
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
            rate_per_second: Some(self.rate_per_second),
            order_by: self.order_by.map(Into::into),
            headers: self.headers.map(HeaderInput::decode_list),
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
    /// Requests of every kind to this endpoint, across all nodes, 1 to 100,000. Null: no limit.
    rate_per_second: MaybeUndefined<i32>,
    /// Which events must arrive in order.
    order_by: Option<OrderKey>,
    /// Sent with every request. They replace all of the webhook's headers, and an empty list removes them.
    headers: Option<Vec<HeaderInput>>,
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
            rate_per_second: self.rate_per_second.into(),
            order_by: self.order_by.map(Into::into),
            headers: self.headers.map(HeaderInput::decode_list),
            conditions: Condition::decode_list(self.conditions)?,
            ..Settings::default()
        })
    }
}

/// How long to wait between attempts.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "webhook::RetryPolicy")]
pub enum RetryPolicy {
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

/// A failed event holds back the later ones that share this value, until it is delivered or dead.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "webhook::OrderKey")]
pub enum OrderKey {
    /// Nothing is held back. The default.
    None,
    /// The event's device.
    Device,
    /// The event's `userId`.
    User,
    /// The event's `groupId`.
    Group,
    /// Every event.
    All,
}

/// A header of a webhook's requests.
#[derive(InputObject)]
struct HeaderInput {
    /// Not one that would change the request's framing, host or signatures.
    name: String,
    /// Stored encrypted, and never shown again.
    value: String,
}

impl HeaderInput {
    fn decode_list(headers: Vec<Self>) -> Vec<webhook::HeaderInput> {
        headers
            .into_iter()
            .map(|Self { name, value }| webhook::HeaderInput { name, value })
            .collect()
    }
}
