//! An attempt that is about to be made.

use std::sync::Arc;

use uuid::Uuid;

use crate::event::{Event, EventId};
use crate::webhook::delivery;

pub(super) struct Job {
    pub delivery_id: Uuid,
    pub event_id: EventId,
    pub content: Content,
    /// The first attempt is number 1.
    pub number: i32,
    /// If this attempt fails, there is no retry. This is set when a dead letter is redelivered.
    pub is_last_chance: bool,
}

pub(super) enum Content {
    Event(Arc<Event>),
    Ping { envelope: String },
}

impl Job {
    pub fn first_attempt(webhook_id: Uuid, event: Arc<Event>) -> Self {
        Self {
            delivery_id: delivery::id(event.id, webhook_id),
            event_id: event.id,
            content: Content::Event(event),
            number: 1,
            is_last_chance: false,
        }
    }

    pub fn event_type(&self) -> &str {
        match &self.content {
            Content::Event(event) => &event.route.name,
            Content::Ping { .. } => "ping",
        }
    }
}
