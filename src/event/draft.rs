//! An event on its way into the log.

use std::ops::Range;

use super::envelope::{self, Fields};
use super::{Event, EventId, Route};

/// A valid, encoded event that has no id yet.
pub struct Draft {
    pub route: Route,
    /// The digest of the organization and the publisher's idempotency key.
    pub key: Option<uuid::Uuid>,
    /// The envelope, with a placeholder for the id.
    envelope: String,
    data: Range<usize>,
}

impl Draft {
    pub fn new(route: Route, fields: &Fields, key: Option<uuid::Uuid>) -> Self {
        let (envelope, data) = envelope::encode(&route, fields);
        Self { route, key, envelope, data }
    }

    /// The JSON text of its `data`.
    pub fn data(&self) -> &str {
        &self.envelope[self.data.clone()]
    }

    /// The bytes of its envelope and its recipients.
    pub fn size(&self) -> usize {
        self.envelope.len() + self.route.recipients_size()
    }

    /// The envelope from just after its id.
    pub fn after_id(&self) -> &str {
        &self.envelope[envelope::ID_RANGE.end..]
    }

    pub fn with_id(mut self, id: EventId) -> Event {
        self.envelope.replace_range(envelope::ID_RANGE, id.encode(&mut [0; 36]));
        Event::new(id, self.route, self.envelope)
    }
}
