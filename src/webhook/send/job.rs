//! An attempt that is about to be made.

use std::sync::Arc;

use compact_str::CompactString;
use uuid::Uuid;

use crate::event::{Event, EventId};
use crate::infra::budget::Reservation;
use crate::limits;
use crate::webhook::{OrderKey, delivery};

/// For the buffers of the connection that a request goes on.
const CONNECTION_BYTES: usize = 32 * 1024;

pub(super) struct Job {
    pub details: JobDetails,
    pub content: Content,
    /// For the event and for its request, so that a job that exists can always be sent.
    pub _memory: Reservation,
}

/// All of a job but its event's bytes.
#[derive(Debug, Clone)]
pub(super) struct JobDetails {
    pub delivery_id: Uuid,
    pub event_id: EventId,
    pub event_type: CompactString,
    pub origin: Origin,
    /// The first attempt is number 1.
    pub number: i32,
    /// How many of the earlier attempts do not count against the retry policy.
    pub excused_attempts: i32,
    /// If this attempt fails, there is no retry. This is set when a dead letter is redelivered.
    pub is_last_chance: bool,
    /// Later events with the same key wait until this one is settled.
    pub order_key: Option<i64>,
    pub is_notice: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Its delivery has no row from which it could be loaded, so the cursor must stay before it.
    Log,
    /// A retry, a redelivery, or an event that waited in the queue of its order key.
    Row,
    /// The first attempt of a ping.
    Ping,
    Bulk,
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

    pub fn first_attempt(
        webhook_id: Uuid,
        order_by: OrderKey,
        event: Arc<Event>,
        memory: Reservation,
    ) -> Self {
        let details = JobDetails {
            delivery_id: delivery::id(event.id, webhook_id),
            event_id: event.id,
            event_type: event.route.name.clone(),
            origin: Origin::Log,
            number: 1,
            excused_attempts: 0,
            is_last_chance: false,
            order_key: order_by.queue_key(&event.route),
            is_notice: event.route.is_notice(),
        };
        Self { details, content: Content::Event(event), _memory: memory }
    }
}
