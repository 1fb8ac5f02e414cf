//! What an event is: its id, its route, its envelope and the filters over it. No I/O.

mod envelope;
mod feed;
mod filter;
mod id;
pub mod json;
pub mod limited_json;
pub mod name;
mod route;
mod sql_types;

use std::sync::OnceLock;

pub use envelope::{Device, Fields, partner_envelope};
pub use feed::{Feed, FeedKind};
pub use filter::{Filter, TypePattern};
pub use id::EventId;
pub use route::Route;

/// A valid, encoded event that has no id yet.
pub struct Draft {
    pub route: Route,
    /// The digest of the organization and the publisher's idempotency key.
    pub key: Option<uuid::Uuid>,
    /// The envelope, with a placeholder for the id.
    envelope: String,
}

impl Draft {
    pub fn new(route: Route, fields: &Fields, key: Option<uuid::Uuid>) -> Self {
        Self { envelope: envelope::encode(&route, fields), route, key }
    }

    pub fn size(&self) -> usize {
        self.envelope.len()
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

/// A committed event. Every channel sends `envelope` as it stands.
#[derive(Debug)]
pub struct Event {
    pub id: EventId,
    pub route: Route,
    pub envelope: String,
    quoted: OnceLock<Box<[u8]>>,
}

impl Event {
    pub fn new(id: EventId, route: Route, envelope: String) -> Self {
        Self { id, route, envelope, quoted: OnceLock::new() }
    }

    /// The envelope as a JSON string, escaped once however many subscribers get it.
    #[inline]
    pub fn quoted(&self) -> &[u8] {
        self.quoted.get_or_init(|| json::quoted(&self.envelope))
    }

    /// About how much memory the event holds once it has been sent.
    pub fn memory_bytes(&self) -> usize {
        Self::memory_for(1, self.envelope.len())
    }

    /// The same for this many events, whose envelopes have this many bytes in all.
    pub const fn memory_for(events: usize, envelope_bytes: usize) -> usize {
        events * size_of::<Self>() + envelope_bytes * 5 / 2
    }
}

#[cfg(test)]
impl Event {
    /// An event of the organization `acme`, for the user and the group that are given.
    pub fn example(id: EventId, user: Option<&str>, group: Option<&str>) -> std::sync::Arc<Self> {
        let route = Route {
            organization: "acme".into(),
            user_id: user.map(Into::into),
            group_id: group.map(Into::into),
            device_uid: None,
            category: "a".into(),
            name: "a.b".into(),
            organization_feed: Feed::organization("acme").key,
            user_feed: user.map(|user| Feed::user("acme", user).key),
            group_feed: group.map(|group| Feed::group("acme", group).key),
            to_user: user.is_some(),
            to_group: group.is_some(),
        };
        Self::new(id, route, "{}".into()).into()
    }
}
