//! Events and the catalogue, as GraphQL types.

use std::borrow::Cow;
use std::sync::Arc;

use async_graphql::parser::types::Field;
use async_graphql::registry::Registry;
use async_graphql::{
    ContextSelectionSet, Enum, ID, InputObject, Lookahead, OutputType, Positioned, ServerResult,
    SimpleObject, Value,
};

use super::context::{request_data, reserve_reply_text};
use super::scalars::{DateTime, Json};
use crate::api::graphql::template::{DATA_MARKER, ID_MARKER, Template};
use crate::catalogue;
use crate::event::{Device, Event};
use crate::infra::error::Result;
use crate::log::Published;
use crate::publish;
use crate::replay;

/// An event, on replay or on the feed of everything.
#[derive(SimpleObject)]
pub struct EventMessage {
    /// The event's id, which is also a cursor.
    pub event_id: ID,
    /// The JSON-encoded envelope: the same bytes on every channel.
    pub data: String,
}

/// A page of the log.
#[derive(SimpleObject)]
pub struct EventPage {
    /// In id order. A page may be short while `hasMore` is true.
    events: EventList,
    /// Where the next page starts (a full page's last id), or null when hasMore is false.
    next_cursor: Option<ID>,
    /// Whether there may be more events after this page.
    has_more: bool,
    /// Always present: where the next poll starts. It also moves past events that the filters left out.
    resume_cursor: ID,
}

impl From<replay::ReplayPage> for EventPage {
    fn from(page: replay::ReplayPage) -> Self {
        Self {
            next_cursor: page.next_cursor().map(ID::from),
            has_more: page.has_more,
            resume_cursor: page.resume_cursor.into(),
            events: EventList(page.events),
        }
    }
}

impl From<&Event> for EventMessage {
    fn from(event: &Event) -> Self {
        Self { event_id: event.id.into(), data: event.envelope.clone() }
    }
}

impl EventMessage {
    /// The placeholder event from which a [`Template`] is rendered.
    pub fn markers() -> Self {
        Self { event_id: ID_MARKER.as_str().into(), data: DATA_MARKER.clone() }
    }
}

/// Resolves as a list of [`EventMessage`], running the selection once instead of once for each event.
struct EventList(Vec<Arc<Event>>);

impl OutputType for EventList {
    fn type_name() -> Cow<'static, str> {
        Vec::<EventMessage>::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        Vec::<EventMessage>::create_type_info(registry)
    }

    async fn resolve(
        &self,
        ctx: &ContextSelectionSet<'_>,
        field: &Positioned<Field>,
    ) -> ServerResult<Value> {
        let message = EventMessage::markers().resolve(ctx, field).await?;
        let refuse = |error| {
            ctx.set_error_path(async_graphql::Error::from(error).into_server_error(field.pos))
        };
        reserve_reply_text(ctx, Template::of_value(&message).total_length(&self.0), 1)
            .await
            .map_err(refuse)?;
        Ok(request_data(ctx).pages.lock().add(self.0.clone(), message))
    }
}

/// An event to publish.
#[derive(InputObject)]
pub struct EventInput {
    /// What happened, such as `documentCreated` or `alarm.sos`.
    event: String,
    /// Default: the catalogue's category for this event, else the part of `event` before its first dot, else required.
    category: Option<String>,
    /// The group that the event concerns.
    group_id: Option<String>,
    /// The user that the event concerns.
    user_id: Option<String>,
    /// Default: every feed whose id is set.
    feeds: Option<Vec<Feed>>,
    /// The device that the event concerns.
    device: Option<DeviceInput>,
    /// When it happened. Default: now.
    timestamp: Option<DateTime>,
    /// Default: INFO.
    level: Option<String>,
    /// Correlates the event with the request that caused it.
    request_id: Option<String>,
    /// The batch that the event belongs to.
    batch_id: Option<String>,
    /// What went wrong, for an event that reports a failure.
    error: Option<Json>,
    /// A JSON object. Default: {}.
    data: Option<Json>,
    /// Publishing the same key again within 24 hours returns the first event.
    idempotency_key: Option<String>,
}

impl EventInput {
    pub fn decode(self) -> Result<publish::EventInput> {
        Ok(publish::EventInput {
            event: self.event.into(),
            category: self.category.map(Into::into),
            group_id: self.group_id.map(Into::into),
            user_id: self.user_id.map(Into::into),
            feeds: self.feeds.map(|feeds| feeds.into_iter().map(Into::into).collect()),
            device: self
                .device
                .map(|device| Device { uid: device.uid.into(), imei: device.imei.map(Into::into) }),
            timestamp: self.timestamp.map(|time| time.0),
            level: self.level,
            request_id: self.request_id,
            batch_id: self.batch_id,
            error: Json::into_text(self.error)?,
            data: Json::into_text(self.data)?,
            idempotency_key: self.idempotency_key,
        })
    }
}

/// A feed that an event can be routed to.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "publish::FeedChoice")]
enum Feed {
    /// The feed of the event's `userId`.
    User,
    /// The feed of the event's `groupId`.
    Group,
}

/// A device.
#[derive(InputObject)]
struct DeviceInput {
    /// The id that device filters and limits match.
    uid: String,
    /// Carried in the envelope as given.
    imei: Option<String>,
}

/// An event that is now in the log.
#[derive(SimpleObject)]
pub struct PublishedEvent {
    /// The event's id on every channel.
    event_id: ID,
    /// The idempotency key was known, and `eventId` is that of the first event.
    duplicate: bool,
}

impl From<Published> for PublishedEvent {
    fn from(Published { event_id, duplicate }: Published) -> Self {
        Self { event_id: event_id.into(), duplicate }
    }
}

/// An entry to add to the catalogue, or to replace the one of the same name.
#[derive(InputObject)]
pub struct EventTypeInput {
    /// The event's name.
    name: String,
    /// The category of events that are published without one.
    category: String,
    /// The read scopes that a reader needs, all of them. Default: `<category>:read`.
    scopes: Option<Vec<String>>,
    /// What the event means.
    description: Option<String>,
    /// A sample of the event's `data`.
    example: Option<Json>,
}

impl EventTypeInput {
    pub fn decode(self) -> Result<catalogue::EventTypeInput> {
        let Self { name, category, scopes, description, example } = self;
        Ok(catalogue::EventTypeInput {
            name,
            category,
            scopes,
            description,
            example: Json::into_text(example)?,
        })
    }
}

/// An entry of the organization's catalogue.
#[derive(SimpleObject)]
pub struct EventType {
    /// The event's name.
    name: String,
    /// The category of events that are published without one.
    category: String,
    /// The read scopes that a reader needs, all of them.
    scopes: Vec<String>,
    /// What the event means.
    description: Option<String>,
    /// A sample of the event's `data`.
    example: Option<Json>,
}

impl EventType {
    pub(super) fn list<'a>(
        entries: impl IntoIterator<Item = &'a catalogue::EventType>,
        selection: &Lookahead,
    ) -> Vec<Self> {
        entries.into_iter().map(|entry| Self::selected(entry, selection)).collect()
    }

    /// The large fields are left empty unless they are selected.
    fn selected(entry: &catalogue::EventType, selection: &Lookahead) -> Self {
        let has = |field| selection.field(field).exists();
        Self {
            name: entry.name.clone(),
            category: entry.category.clone(),
            scopes: if has("scopes") { entry.scopes.clone().into() } else { Vec::new() },
            description: entry.description.as_ref().filter(|_| has("description")).cloned(),
            example: entry.example.as_deref().filter(|_| has("example")).and_then(Json::of_text),
        }
    }
}
