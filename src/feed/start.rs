//! Works out where a subscription starts, and opens its stored positions.

use std::sync::Arc;

use uuid::Uuid;

use super::consumer::{Acknowledgement, ConsumerRequest, OpenConsumer, key_with_filter};
use super::position::Position;
use super::position_limits;
use super::position_store::PositionStore;
use super::position_table::{Holder, NewPosition};
use super::target::Target;
use crate::access::Grant;
use crate::event::{EventId, Filter};
use crate::infra::db::Session;
use crate::infra::error::Result;

/// How a transport tells where this very subscriber had got to, before it was disconnected.
#[derive(Clone, Copy)]
pub enum Resume {
    Never,
    /// The `Last-Event-ID` of server-sent events.
    After(EventId),
    /// The transport can confirm events. This holds the operation's id if that is a UUID, which then names an
    /// unnamed position. The `graphql-ws` library sends the same id again when it reconnects.
    Stored(Option<Uuid>),
}

pub struct SubscriptionRequest {
    pub target: Target,
    /// Without a cursor, the subscription starts at the log's head.
    pub since: Option<EventId>,
    pub filter: Filter,
    pub consumer: Option<String>,
    pub acknowledgement: Acknowledgement,
    pub resume: Resume,
}

impl SubscriptionRequest {
    /// The later of the cursors that the request itself gives.
    pub(super) fn given_cursor(&self) -> Option<EventId> {
        match self.resume {
            Resume::After(last) => self.since.max(Some(last)),
            Resume::Never | Resume::Stored(_) => self.since,
        }
    }

    /// Returns the cursor to start after, and the position if the subscription has one.
    ///
    /// Several subscribers may share a consumer's name, and each must get everything. So a subscriber that
    /// comes back starts at its own place if that is before the consumer's.
    pub(super) async fn start(
        &self,
        store: &Arc<PositionStore>,
        session: &Session,
        caller: &Grant,
        head: EventId,
    ) -> Result<(EventId, Option<Position>)> {
        let Self { target, filter, .. } = self;
        let mut start = self.given_cursor().unwrap_or(head);

        let mut consumer = None;
        if let Some(name) = &self.consumer {
            let request = ConsumerRequest { name, target, filter, start };
            let opened = Box::pin(OpenConsumer::open(store, session, caller, request)).await?;
            start = opened.cursor;
            consumer = Some(opened);
        }

        let mut unnamed_key = None;
        let own_place = match self.resume {
            Resume::Stored(Some(operation)) => {
                let key =
                    key_with_filter(caller, target, filter, &format!("operation {operation}"))?;
                unnamed_key = Some(key);
                position_limits::trim_unnamed_sometimes(session, caller).await;
                store.open(NewPosition::unnamed(key, start, Some(Holder::of(caller, None)))).await?
            }
            Resume::After(last) => Some(last),
            Resume::Stored(None) | Resume::Never => None,
        };
        if let Some(own_place) = own_place {
            start = if consumer.is_some() { start.min(own_place) } else { own_place };
        }
        start = start.max(self.since.unwrap_or_default());

        let has_position = consumer.is_some() || unnamed_key.is_some();
        Ok((
            start,
            has_position
                .then(|| Position::new(store, unnamed_key, consumer, self.acknowledgement, start)),
        ))
    }
}
