//! What an event is: its id, its route, its envelope and the filters over it. No I/O.

mod envelope;
mod feed;
mod filter;
mod id;
pub mod json;
pub mod name;

use std::sync::OnceLock;

use compact_str::CompactString;

pub use envelope::{Device, Fields, MAX_ENVELOPE_BYTES, partner_envelope};
pub use feed::{Feed, FeedKind};
pub use filter::{Filter, TypePattern};
pub use id::EventId;

/// What decides who gets an event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub organization: CompactString,
    pub user_id: Option<CompactString>,
    pub group_id: Option<CompactString>,
    pub device_uid: Option<CompactString>,
    pub category: CompactString,
    pub name: CompactString,
    /// The keys of the feeds that `organization`, `user_id` and `group_id` name.
    pub organization_feed: i64,
    pub user_feed: Option<i64>,
    pub group_feed: Option<i64>,
    /// Whether the publisher routed the event to those feeds.
    pub to_user: bool,
    pub to_group: bool,
}

impl Route {
    /// The keys of the feeds that carry this event.
    pub fn feeds(&self) -> impl Iterator<Item = i64> {
        let user = self.user_feed.filter(|_| self.to_user);
        let group = self.group_feed.filter(|_| self.to_group);
        [Some(self.organization_feed), user, group, self.group_feed.map(|key| !key)]
            .into_iter()
            .flatten()
    }

    #[inline]
    pub fn reaches(&self, feed: Feed) -> bool {
        match feed.kind {
            FeedKind::Organization => self.organization_feed == feed.key,
            FeedKind::User => self.to_user && self.user_feed == Some(feed.key),
            FeedKind::Group => self.to_group && self.group_feed == Some(feed.key),
            FeedKind::AboutGroup => self.group_feed == Some(!feed.key),
        }
    }
}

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
    pub fn tail(&self) -> &str {
        &self.envelope[envelope::ID_RANGE.end..]
    }

    pub fn seal(mut self, id: EventId) -> Event {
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
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.envelope.len() * 5 / 2
    }
}
