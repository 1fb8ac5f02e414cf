//! An event to publish and its result, as GraphQL types.

use async_graphql::{Enum, ID, InputObject, SimpleObject};

use super::scalars::{DateTime, Json};
use crate::event::Device;
use crate::infra::error::Result;
use crate::log::Published;
use crate::publish;

/// An event to publish.
#[derive(InputObject)]
pub struct EventInput {
    /// What happened, such as `documentCreated` or `alarm.sos`.
    event: String,
    /// Default: the catalogue's category for this event, else the part of `event` before its first dot, else required.
    category: Option<String>,
    /// The group that the event concerns.
    group_id: Option<String>,
    /// The user that the event concerns.
    user_id: Option<String>,
    /// Default: every feed whose id is set.
    feeds: Option<Vec<Feed>>,
    /// More user feeds that get this event, up to 1,000. The envelope does not list them.
    to_users: Option<Vec<String>>,
    /// More group feeds that get this event, up to 1,000.
    to_groups: Option<Vec<String>>,
    /// The device that the event concerns.
    device: Option<DeviceInput>,
    /// When it happened. Default: now.
    timestamp: Option<DateTime>,
    /// Default: INFO.
    level: Option<String>,
    /// Correlates the event with the request that caused it.
    request_id: Option<String>,
    /// The batch that the event belongs to.
    batch_id: Option<String>,
    /// What went wrong, for an event that reports a failure.
    error: Option<Json>,
    /// A JSON object. Default: {}.
    data: Option<Json>,
    /// Publishing the same key again within 24 hours returns the first event.
    idempotency_key: Option<String>,
}

impl EventInput {
    pub fn decode(self) -> Result<publish::EventInput> {
        Ok(publish::EventInput {
            event: self.event.into(),
            category: self.category.map(Into::into),
            group_id: self.group_id.map(Into::into),
            user_id: self.user_id.map(Into::into),
            feeds: self.feeds.map(|feeds| feeds.into_iter().map(Into::into).collect()),
            to_users: self.to_users,
            to_groups: self.to_groups,
            device: self
                .device
                .map(|device| Device { uid: device.uid.into(), imei: device.imei.map(Into::into) }),
            timestamp: self.timestamp.map(|time| time.0),
            level: self.level,
            request_id: self.request_id,
            batch_id: self.batch_id,
            error: Json::into_text(self.error)?,
            data: Json::into_text(self.data)?,
            idempotency_key: self.idempotency_key,
        })
    }
}

/// A feed that an event can be routed to.
#[derive(Enum, Clone, Copy, PartialEq, Eq)]
#[graphql(remote = "publish::FeedChoice")]
enum Feed {
    /// The feed of the event's `userId`.
    User,
    /// The feed of the event's `groupId`.
    Group,
}

/// A device.
#[derive(InputObject)]
struct DeviceInput {
    /// The id that device filters and limits match.
    uid: String,
    /// Carried in the envelope as given.
    imei: Option<String>,
}

/// An event that is now in the log.
#[derive(SimpleObject)]
pub struct PublishedEvent {
    /// The event's id on every channel.
    event_id: ID,
    /// The idempotency key was known, and `eventId` is that of the first event.
    duplicate: bool,
}

impl From<Published> for PublishedEvent {
    fn from(Published { event_id, duplicate }: Published) -> Self {
        Self { event_id: event_id.into(), duplicate }
    }
}
