//! Events that are read, as GraphQL types. Each resolves once, as a placeholder that becomes a [`Template`].

use std::borrow::Cow;
use std::sync::Arc;

use async_graphql::parser::types::Field;
use async_graphql::registry::Registry;
use async_graphql::{
    ContextSelectionSet, ID, OutputType, Positioned, ServerResult, SimpleObject, Value,
};

use super::context::{request_data, reserve_reply_text};
use super::scalars::Envelope;
use crate::api::graphql::template::{DATA_MARKER, ID_MARKER, Template};
use crate::event::Event;
use crate::feed::ConsumerKey;
use crate::replay::ReplayPage;

/// An event, on replay or on the feed of everything.
#[derive(SimpleObject)]
pub struct EventMessage {
    /// The event's id, which is also a cursor.
    event_id: ID,
    /// The JSON-encoded envelope: the same bytes on every channel.
    data: String,
    /// What `data` holds, as a JSON object instead of text.
    envelope: Envelope,
    /// Pass it to `acknowledge` once the event is handled. Null without a consumer.
    receipt: Option<ID>,
}

impl EventMessage {
    pub fn placeholder(consumer: Option<ConsumerKey>) -> Self {
        Self {
            event_id: ID_MARKER.as_str().into(),
            data: DATA_MARKER.clone(),
            envelope: Envelope,
            receipt: consumer.map(|key| key.receipt(&*ID_MARKER).into()),
        }
    }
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
    /// Acknowledges the whole page, and whatever the filters left out of it. Null without a consumer.
    receipt: Option<ID>,
}

impl EventPage {
    pub fn new(page: ReplayPage, consumer: Option<ConsumerKey>) -> Self {
        Self {
            next_cursor: page.next_cursor().map(ID::from),
            has_more: page.has_more,
            resume_cursor: page.resume_cursor.into(),
            receipt: consumer.map(|key| key.receipt(page.resume_cursor).into()),
            events: EventList { events: page.events, consumer },
        }
    }
}

/// Resolves as a list of [`EventMessage`].
struct EventList {
    events: Vec<Arc<Event>>,
    consumer: Option<ConsumerKey>,
}

/// Resolves as one [`EventMessage`].
pub struct OneEvent(pub Arc<Event>);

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
        Ok(Value::List(vec![add_page(ctx, field, self.events.clone(), self.consumer).await?]))
    }
}

impl OutputType for OneEvent {
    fn type_name() -> Cow<'static, str> {
        EventMessage::type_name()
    }

    fn create_type_info(registry: &mut Registry) -> String {
        EventMessage::create_type_info(registry)
    }

    async fn resolve(
        &self,
        ctx: &ContextSelectionSet<'_>,
        field: &Positioned<Field>,
    ) -> ServerResult<Value> {
        add_page(ctx, field, vec![self.0.clone()], None).await
    }
}

/// Runs the selection on a placeholder, and keeps the events until the reply is written.
async fn add_page(
    ctx: &ContextSelectionSet<'_>,
    field: &Positioned<Field>,
    events: Vec<Arc<Event>>,
    consumer: Option<ConsumerKey>,
) -> ServerResult<Value> {
    let message = EventMessage::placeholder(consumer).resolve(ctx, field).await?;
    let refuse =
        |error| ctx.set_error_path(async_graphql::Error::from(error).into_server_error(field.pos));
    reserve_reply_text(ctx, Template::of_value(&message).total_length(&events))
        .await
        .map_err(refuse)?;
    Ok(request_data(ctx).pages.lock().add(events, message))
}
