//! An attempt that is about to be made.

use std::sync::Arc;

use uuid::Uuid;

use crate::event::{Event, EventId};
use crate::infra::budget::Reservation;
use crate::limits;
use crate::webhook::delivery;

/// For the buffers of the connection that a request goes on.
const CONNECTION_BYTES: usize = 32 * 1024;

pub(super) struct Job {
    pub delivery_id: Uuid,
    pub event_id: EventId,
    pub content: Content,
    /// The first attempt is number 1.
    pub number: i32,
    /// If this attempt fails, there is no retry. This is set when a dead letter is redelivered.
    pub is_last_chance: bool,
    /// For the event and for its request, so that a job that exists can always be sent.
    pub _memory: Reservation,
}

pub(super) enum Content {
    Event(Arc<Event>),
    Ping { envelope: String },
}

impl Content {
    pub fn envelope(&self) -> &str {
        match self {
            Self::Event(event) => &event.envelope,
            Self::Ping { envelope } => envelope,
        }
    }
}

impl Job {
    /// What a job with the largest envelope needs.
    pub const MOST_MEMORY: usize = Self::memory_for(limits::ENVELOPE.max);

    pub const fn memory_for(envelope_bytes: usize) -> usize {
        Event::memory_for(1, envelope_bytes) + CONNECTION_BYTES
    }

    pub fn first_attempt(webhook_id: Uuid, event: Arc<Event>, memory: Reservation) -> Self {
        Self {
            delivery_id: delivery::id(event.id, webhook_id),
            event_id: event.id,
            content: Content::Event(event),
            number: 1,
            is_last_chance: false,
            _memory: memory,
        }
    }

    pub fn event_type(&self) -> &str {
        match &self.content {
            Content::Event(event) => &event.route.name,
            Content::Ping { .. } => "ping",
        }
    }
}
