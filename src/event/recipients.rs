//! The further users and groups that an event is sent to, besides those that its envelope names.

use super::feed::Feed;
use super::name::Set;
use crate::limits;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recipients {
    pub users: Set,
    pub groups: Set,
    /// The keys of their feeds, sorted.
    pub feeds: Vec<i64>,
}

impl Recipients {
    /// Returns `None` if there are none.
    pub fn new(organization: &str, users: Set, groups: Set) -> Option<Box<Self>> {
        let user_feeds = users.iter().map(|user| Feed::user(organization, user).key);
        let group_feeds = groups.iter().map(|group| Feed::group(organization, group).key);
        let mut feeds = Vec::from_iter(user_feeds.chain(group_feeds));
        feeds.sort_unstable();
        (!feeds.is_empty()).then(|| Box::new(Self { users, groups, feeds }))
    }

    pub fn has_feed(&self, key: i64) -> bool {
        self.feeds.binary_search(&key).is_ok()
    }

    /// What they add to their event's size.
    pub fn size(&self) -> usize {
        self.users
            .iter()
            .chain(&*self.groups)
            .map(|name| name.len() + limits::RECIPIENT_BYTES)
            .sum()
    }
}
