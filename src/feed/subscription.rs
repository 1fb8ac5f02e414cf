//! One subscription: a reader of its feeds, its filter, and its position if it has one.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::position_table::{Consumer, Holder, NewPosition};
use super::{Position, PositionName, PositionStore};
use crate::access::Grant;
use crate::event::{Event, EventId, Feed, Filter, name};
use crate::infra::db::Session;
use crate::infra::digest;
use crate::infra::error::{Error, Result};
use crate::infra::metrics::METRICS;
use crate::poll::Status;
use crate::tail::{Progress, Reader, Tail};

const BYTES_PER_FEED: usize = 400;

#[derive(Debug, Clone, Copy)]
pub enum Target {
    One(Feed),
    /// All that the caller may see.
    Everything,
}

impl Target {
    /// A user's feed, and whose it is: the token's own user unless one is named.
    pub fn user(caller: &Grant, named: Option<String>) -> Result<(Self, String)> {
        let own = || caller.user.as_ref().map(|user| user.id.to_string());
        let user_id = named
            .or_else(own)
            .ok_or_else(|| Error::invalid("userId", "is required with a backend token"))?;
        name::check("userId", &user_id, name::id)?;
        Ok((Self::One(caller.user_feed(&user_id)?), user_id))
    }

    pub fn group(caller: &Grant, group_id: &str) -> Result<Self> {
        name::check("groupId", group_id, name::id)?;
        caller.group_feed(group_id).map(Self::One)
    }
}

pub struct SubscriptionRequest {
    pub target: Target,
    /// Without a cursor, the subscription starts at the log's head.
    pub since: Option<EventId>,
    pub filter: Filter,
    /// Keep a position under this name.
    pub name: Option<PositionName>,
}

impl SubscriptionRequest {
    /// About how much memory the subscription will hold, with a cache for each of its feeds.
    pub fn memory_bytes(&self, caller: &Grant) -> usize {
        let groups = match (self.target, &caller.user) {
            (Target::Everything, Some(user)) => user.groups.len(),
            _ => 0,
        };
        (1 + groups) * BYTES_PER_FEED + self.filter.stored_bytes()
    }
}

pub struct Subscription {
    reader: Reader,
    target: Target,
    /// Boxed, because most subscriptions have none and there may be very many.
    filter: Option<Box<Filter>>,
    position: Option<Position>,
}

impl Subscription {
    /// `waker` is woken whenever there is something to [`poll`](Self::poll) for.
    pub async fn open(
        tail: &Arc<Tail>,
        status: &Status,
        store: &Arc<PositionStore>,
        session: &Session,
        caller: &Grant,
        request: SubscriptionRequest,
        waker: &Waker,
    ) -> Result<Self> {
        let SubscriptionRequest { target, since, filter, name } = request;
        let feeds = match target {
            Target::One(feed) => vec![feed],
            Target::Everything => caller.feeds(),
        };
        // The reader joins its feeds before the head is read. Their caches then reach back to the head,
        // and a subscription that starts there needs no read of the table.
        let mut reader = Reader::new(tail.clone(), caller.owner(), &feeds, Some(waker));
        let heads = status.sync().await?;
        if let Some(since) = since {
            since.check_not_after(heads.latest)?;
            reader.skip_to(since);
        }
        let start = since.unwrap_or(heads.head);
        let position = match name {
            Some(name) => {
                let key = position_key(caller, target, &filter, &name);
                let holder = position_holder(caller, name, feeds);
                let is_named = holder.consumer.is_some();
                let position = NewPosition {
                    key,
                    is_named,
                    start,
                    may_create: !is_named,
                    holder: Some(holder),
                };
                Some(Position::open(store, session, caller, position).await?)
            }
            None => None,
        };
        reader.skip_to(position.as_ref().map_or(start, Position::confirmed));
        METRICS.subscriptions.inc();
        Ok(Self {
            reader,
            target,
            filter: (filter != Filter::default()).then(|| filter.into()),
            position,
        })
    }

    /// Hands the next events that `caller` may see to `send`, until it breaks. See [`Reader::poll_read`].
    #[inline]
    pub fn poll(
        &mut self,
        cx: &mut Context,
        caller: &Grant,
        may_fetch: bool,
        mut send: impl FnMut(&Event) -> ControlFlow<()>,
    ) -> Poll<Result<Progress>> {
        let target = self.target;
        let filter = self.filter.as_deref();
        let mut sent = 0;
        let progress = self.reader.poll_read(cx, may_fetch, |event| {
            let route = &event.route;
            let is_on_feed = match target {
                Target::One(feed) => route.reaches(feed),
                Target::Everything => true,
            };
            if is_on_feed && caller.sees(route) && filter.is_none_or(|filter| filter.admits(route))
            {
                sent += 1;
                return send(event);
            }
            ControlFlow::Continue(())
        });
        if sent > 0 {
            METRICS.events_sent.inc_by(sent);
            if let Some(position) = &mut self.position {
                position.note_sent();
            }
        }
        progress
    }

    pub fn reader(&mut self) -> &mut Reader {
        &mut self.reader
    }

    /// The stored position, if there is one, and the cursor up to which events have been sent.
    pub fn position(&mut self) -> Option<(&mut Position, EventId)> {
        Some((self.position.as_mut()?, self.reader.cursor()))
    }

    /// Ends the subscription for good, as opposed to dropping it with its connection.
    pub fn complete(mut self) {
        if let Some(position) = self.position.take() {
            position.complete();
        }
    }
}

/// A position belongs to one caller, one feed, one filter and one name. The key is stored, so it must not change.
fn position_key(
    caller: &Grant,
    target: Target,
    filter: &Filter,
    name: &PositionName,
) -> uuid::Uuid {
    let feed_key = match target {
        Target::One(feed) => feed.key,
        Target::Everything => 0,
    };
    digest::of([
        caller.subject().to_string(),
        feed_key.to_string(),
        serde_json::json!(filter).to_string(),
        name.key(),
    ])
}

fn position_holder(caller: &Grant, name: PositionName, feeds: Vec<Feed>) -> Holder {
    let consumer = match name {
        PositionName::Consumer(name) => Some(Consumer { name, caller: caller.to_string(), feeds }),
        PositionName::Operation(_) => None,
    };
    Holder { organization: caller.organization.id.to_string(), subject: caller.subject(), consumer }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        METRICS.subscriptions.dec();
    }
}
