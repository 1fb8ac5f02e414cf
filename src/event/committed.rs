//! An event that is in the log.

use std::sync::OnceLock;

use super::key_index::KeyIndex;
use super::{EventId, Route, json};

/// A committed event. Every channel sends `envelope` as it stands.
#[derive(Debug)]
pub struct Event {
    pub id: EventId,
    pub route: Route,
    pub envelope: String,
    quoted: OnceLock<Box<[u8]>>,
    keys: OnceLock<KeyIndex>,
}

impl Event {
    pub fn new(id: EventId, route: Route, envelope: String) -> Self {
        Self { id, route, envelope, quoted: OnceLock::new(), keys: OnceLock::new() }
    }

    /// The envelope as a JSON string, escaped once however many subscribers get it.
    #[inline]
    pub fn quoted(&self) -> &[u8] {
        self.quoted.get_or_init(|| json::quoted(&self.envelope))
    }

    /// The JSON text at a path of the envelope. The first call parses the envelope, for all later ones.
    pub fn value_at(&self, path: &str) -> Option<&str> {
        self.keys.get_or_init(|| KeyIndex::new(&self.envelope)).find(&self.envelope, path)
    }

    /// The bytes of its envelope and its recipients.
    pub fn size(&self) -> usize {
        self.envelope.len() + self.route.recipients_size()
    }

    /// About how much memory the event holds once it has been sent.
    pub fn memory_bytes(&self) -> usize {
        Self::memory_for(1, self.size())
    }

    /// The same for this many events, whose sizes add up to `bytes`. An envelope is held as it is, as a JSON
    /// string, and as the index of its keys.
    pub const fn memory_for(events: usize, bytes: usize) -> usize {
        events * size_of::<Self>() + bytes * 3
    }
}
