//! The user that a token stands for.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::event::EventId;
use crate::event::name::Set;

#[derive(Debug, Serialize, Deserialize)]
pub struct User {
    pub id: CompactString,
    pub groups: Set,
    /// The token names no groups. A grant's `groups` are then the stored ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_members: bool,
    /// For stored groups, in their order: the log's head when the user was added to each.
    #[serde(skip)]
    pub added_after: Box<[EventId]>,
}

impl User {
    /// With `None` for `groups`, the user follows the stored members.
    pub fn new(id: CompactString, groups: Option<Set>) -> Self {
        let follows_members = groups.is_none();
        Self {
            id,
            groups: groups.unwrap_or_default(),
            follows_members,
            added_after: Box::default(),
        }
    }

    /// The earliest cursor from which this user has a stored group that `earlier` lacked.
    pub fn gained_groups_after(&self, earlier: &Self) -> Option<EventId> {
        let groups = self.groups.iter().zip(&self.added_after);
        groups.filter(|(group, _)| !earlier.groups.contains(group)).map(|(_, cursor)| *cursor).min()
    }
}
