//! The value by which a webhook's events are kept in order.

use serde::{Deserialize, Serialize};

use crate::event::Route;
use crate::infra::digest;

/// The `queue_key` of the deliveries that were queued in bulk. No event's key has this value.
pub(super) const BULK_QUEUE: i64 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum OrderKey {
    None,
    Device,
    User,
    Group,
    All,
}

impl OrderKey {
    /// The events that must stay in order share this number. An event that lacks the value has none.
    pub(super) fn queue_key(self, event: &Route) -> Option<i64> {
        let parts = match self {
            Self::None => return None,
            Self::Device => ["device", event.device_uid.as_deref()?],
            Self::User => ["user", event.user_id.as_deref()?],
            Self::Group => ["group", event.group_id.as_deref()?],
            Self::All => ["all", ""],
        };
        // Setting the lowest bit keeps it apart from `BULK_QUEUE`.
        Some(digest::of(parts).as_u64_pair().0 as i64 | 1)
    }
}
