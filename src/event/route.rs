//! The part of an event that decides who gets it.

use compact_str::CompactString;

use super::feed::{Feed, FeedKind};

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
