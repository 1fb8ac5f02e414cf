//! OpenAPI descriptions of the JSON that is read or written by code outside `api`.
//!
//! No value of these types is ever made. A test below checks the inputs against the real types, and
//! schemathesis checks the outputs against real replies.

#![expect(dead_code)]

use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

/// An event to publish.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventInput {
    #[schema(pattern = "^[ -~]{1,255}$", example = "documentCreated")]
    event: String,
    /// Default: the catalogue's category for this event, else the part of `event` before its first dot.
    #[schema(pattern = "^[ -~]{1,255}$")]
    category: Option<String>,
    #[schema(min_length = 1, max_length = 255)]
    group_id: Option<String>,
    #[schema(min_length = 1, max_length = 255)]
    user_id: Option<String>,
    /// Default: every feed whose id is set.
    feeds: Option<Vec<FeedChoice>>,
    /// More user feeds that get this event. The envelope does not list them. Also accepted as `to_users`.
    #[schema(max_items = 1000)]
    to_users: Option<Vec<String>>,
    /// More group feeds that get this event. Also accepted as `to_groups`.
    #[schema(max_items = 1000)]
    to_groups: Option<Vec<String>>,
    device: Option<Device>,
    /// When it happened, with an explicit offset. Default: now.
    #[schema(format = DateTime)]
    timestamp: Option<String>,
    /// Default: INFO.
    level: Option<String>,
    request_id: Option<String>,
    batch_id: Option<String>,
    error: Option<Value>,
    /// Default: {}.
    #[schema(value_type = Option<Object>)]
    data: Option<Value>,
    /// Publishing the same key again within 24 hours returns the first event.
    idempotency_key: Option<String>,
}

#[derive(ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum FeedChoice {
    User,
    Group,
}

/// The device that an event is about.
#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Device {
    uid: String,
    imei: Option<String>,
}

/// The id that an event has in the log.
#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    event_id: Uuid,
    /// The idempotency key was known, and `eventId` is that of the first event.
    duplicate: bool,
}

/// An entry of the catalogue.
#[derive(ToSchema)]
pub struct EventType {
    name: String,
    category: String,
    /// A reader needs all of these.
    scopes: Vec<String>,
    description: Option<String>,
    /// A sample of the event's `data`.
    example: Value,
    /// The JSON Schema that a published `data` must pass.
    schema: Value,
}

/// An entry to add to the catalogue, or to replace the one of the same name.
#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EventTypeInput {
    name: String,
    category: String,
    /// Read scopes. Default: `<category>:read`.
    scopes: Option<Vec<String>>,
    description: Option<String>,
    #[schema(value_type = Option<Object>)]
    example: Option<Value>,
    /// A JSON Schema (2020-12) for the event's `data`. Left out, the entry keeps its schema; null removes it.
    #[schema(value_type = Option<Object>)]
    schema: Option<Value>,
}

/// A test on one value of the envelope. Give `path` and exactly one other field.
#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Keys joined by dots, from the envelope's root.
    #[schema(example = "data.documentId")]
    path: String,
    eq: Option<Value>,
    r#in: Option<Vec<Value>>,
    gt: Option<Value>,
    gte: Option<Value>,
    lt: Option<Value>,
    lte: Option<Value>,
    exists: Option<bool>,
}

/// A webhook's settings. One that is left out keeps its value, or takes its default.
#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    /// https. Required for a new webhook; an empty one later pauses it.
    url: Option<String>,
    description: Option<String>,
    /// False pauses the webhook. It keeps its place, and later continues from it.
    active: Option<bool>,
    /// Event names, `prefix.*` or `*`. Empty: all that the client's scopes allow. Also accepted as `events`.
    types: Option<Vec<String>>,
    /// Device uids. Empty: no device filter.
    devices: Option<Vec<String>>,
    /// Group ids. Empty: no group filter.
    groups: Option<Vec<String>>,
    /// Conditions on the envelope, all of which must hold. Empty: none.
    r#where: Option<Vec<Condition>>,
    retry_policy: Option<RetryPolicy>,
    /// Retries after the first attempt, 0 to 10.
    #[schema(minimum = 0, maximum = 10)]
    max_retries: Option<i32>,
    /// The waits in seconds, for the custom policy only.
    retry_schedule: Option<Vec<i32>>,
    /// Requests in flight to this endpoint across all nodes, 1 to 64.
    #[schema(minimum = 1, maximum = 64)]
    max_concurrency: Option<i32>,
    /// Requests of every kind to this endpoint, across all nodes. Null: no limit.
    #[schema(minimum = 1, maximum = 100_000)]
    rate_per_second: Option<i32>,
    order_by: Option<OrderKey>,
    /// They replace all of the webhook's custom headers.
    headers: Option<Vec<Header>>,
    /// Only when creating: start after this cursor instead of now.
    since: Option<String>,
    /// Only when changing: refuse unless the webhook is at this version.
    expected_version: Option<i32>,
}

/// A header of a webhook's requests.
#[derive(ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Header {
    name: String,
    /// Stored encrypted, and never shown again.
    value: String,
}

/// A failed event holds back the later ones that share this value, until it is delivered or dead.
#[derive(ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OrderKey {
    None,
    Device,
    User,
    Group,
    All,
}

#[derive(ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookHealth {
    Healthy,
    Failing,
    Held,
    Paused,
}

#[derive(ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RetryPolicy {
    Exponential,
    Fixed,
    Stepped,
    Custom,
    None,
}

#[derive(ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeliveryStatus {
    Pending,
    Delivered,
    Failed,
    Exhausted,
    Dismissed,
}

#[derive(ToSchema)]
#[serde(untagged)]
pub enum EventInputs {
    One(Box<EventInput>),
    Many(Vec<EventInput>),
}

#[derive(ToSchema)]
#[serde(untagged)]
pub enum EventTypeInputs {
    One(EventTypeInput),
    Many(Vec<EventTypeInput>),
}

#[derive(ToSchema)]
pub struct OutboundPage {
    data: Vec<AnyEnvelope>,
    /// Where the next page starts. Null when `has_more` is false.
    next_cursor: Option<Uuid>,
    has_more: bool,
    /// Where the next poll starts. It also moves past events that the filters left out.
    resume_cursor: Uuid,
    /// Only with `consumer`. It acknowledges the whole page, and whatever the filters left out of it.
    receipt: Option<String>,
}

/// Which one depends on how the client was made.
#[derive(ToSchema)]
#[serde(untagged)]
pub enum AnyEnvelope {
    V1(Box<Envelope>),
    Partner(Box<PartnerEnvelope>),
}

#[derive(ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    #[schema(example = "1.0")]
    version: String,
    event_id: Uuid,
    #[schema(format = DateTime)]
    timestamp: String,
    level: String,
    event: String,
    category: String,
    group_id: Option<String>,
    user_id: Option<String>,
    request_id: Option<String>,
    batch_id: Option<String>,
    error: Value,
    #[schema(value_type = Object)]
    data: Value,
    /// Present only where the event has one.
    device: Option<Device>,
}

#[derive(ToSchema)]
pub struct PartnerEnvelope {
    id: Uuid,
    r#type: String,
    #[schema(format = DateTime)]
    occurred_at: String,
    /// The client's id.
    partner_integration_id: Uuid,
    device: Option<Device>,
    #[schema(value_type = Object)]
    data: Value,
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;
    use utoipa::PartialSchema;

    use super::*;

    /// Serde lists the fields that it accepts when it meets one that it does not know.
    fn assert_same_fields<Described: PartialSchema, Real: DeserializeOwned>(aliases: &[&str]) {
        let refusal = serde_json::from_str::<Real>(r#"{"?": 0}"#).err().unwrap().to_string();
        let mut accepted = Vec::from_iter(refusal.split('`').skip(3).step_by(2));
        accepted.retain(|field| !aliases.contains(field));
        accepted.sort_unstable();

        let schema = json!(Described::schema());
        let mut described = Vec::from_iter(schema["properties"].as_object().unwrap().keys());
        described.sort_unstable();
        assert_eq!(described, accepted);
    }

    #[test]
    fn each_input_is_described_with_the_fields_that_are_accepted() {
        assert_same_fields::<EventInput, crate::publish::EventInput>(&["to_users", "to_groups"]);
        assert_same_fields::<Condition, crate::event::ConditionInput>(&[]);
        assert_same_fields::<Device, crate::event::Device>(&[]);
        assert_same_fields::<EventTypeInput, crate::catalogue::EventTypeInput>(&[]);
        assert_same_fields::<Header, crate::webhook::HeaderInput>(&[]);
        assert_same_fields::<WebhookSettings, crate::webhook::Settings>(&["events"]);
    }
}
