//! The part of an event that decides who gets it.

use compact_str::CompactString;
use uuid::Uuid;

use super::feed::{Feed, FeedKind};
use super::name::Set;
use super::recipients::Recipients;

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
    pub recipients: Option<Box<Recipients>>,
    /// Set if the event is a notice: one that the gateway itself wrote, about a webhook of this client.
    pub notice_for: Option<Box<Uuid>>,
}

impl Route {
    /// The keys of the feeds that carry this event. A key may come twice.
    pub fn feeds(&self) -> impl Iterator<Item = i64> {
        let user = self.user_feed.filter(|_| self.to_user);
        let group = self.group_feed.filter(|_| self.to_group);
        let own = [Some(self.organization_feed), user, group, self.group_feed.map(|key| !key)];
        // The complement of a user's key is no feed's key, so it does no harm here.
        let of_recipients = self.recipient_feeds().iter().flat_map(|key| [*key, !key]);
        own.into_iter().flatten().chain(of_recipients)
    }

    #[inline]
    pub fn is_notice(&self) -> bool {
        self.notice_for.is_some()
    }

    pub fn recipient_feeds(&self) -> &[i64] {
        self.recipients.as_ref().map_or(&[], |recipients| &recipients.feeds)
    }

    #[inline]
    pub fn reaches(&self, feed: Feed) -> bool {
        let is_recipient = |key| self.recipients.as_ref().is_some_and(|it| it.has_feed(key));
        match feed.kind {
            FeedKind::Organization => self.organization_feed == feed.key,
            FeedKind::User => {
                (self.to_user && self.user_feed == Some(feed.key)) || is_recipient(feed.key)
            }
            FeedKind::Group => {
                (self.to_group && self.group_feed == Some(feed.key)) || is_recipient(feed.key)
            }
            FeedKind::AboutGroup => self.group_feed == Some(!feed.key) || is_recipient(!feed.key),
        }
    }

    /// Whether the event is on this user's feed.
    #[inline]
    pub fn is_sent_to_user(&self, user: &str) -> bool {
        (self.to_user && self.user_id.as_deref() == Some(user))
            || self.recipients.as_ref().is_some_and(|it| it.users.contains(user))
    }

    /// Whether the event is on the feed of one of these groups.
    #[inline]
    pub fn is_sent_to_any(&self, groups: &Set) -> bool {
        (self.to_group && self.group_id.as_ref().is_some_and(|group| groups.contains(group)))
            || self.further_groups().iter().any(|group| groups.contains(group))
    }

    /// Every group that the event names, whether or not it is on that group's feed.
    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.group_id.as_deref().into_iter().chain(self.further_groups().iter().map(String::as_str))
    }

    #[inline]
    pub fn further_groups(&self) -> &[String] {
        self.recipients.as_ref().map_or(&[], |recipients| &recipients.groups)
    }

    /// What the recipients add to the event's size.
    pub fn recipients_size(&self) -> usize {
        self.recipients.as_deref().map_or(0, Recipients::size)
    }
}

#[cfg(test)]
impl Route {
    /// A route in the organization `acme`, to the user and the group that are given.
    pub fn example(user: Option<&str>, group: Option<&str>) -> Self {
        Self {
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
            recipients: None,
            notice_for: None,
        }
    }
}
