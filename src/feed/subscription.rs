use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::{Position, PositionName, PositionStore};
use crate::auth::Grant;
use crate::digest;
use crate::error::{Error, Result};
use crate::event::{Event, EventId, Feed, Filter, name};
use crate::metrics::METRICS;
use crate::tail::{Progress, Reader, Tail};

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

pub struct Request {
    pub target: Target,
    /// Default: now.
    pub since: Option<EventId>,
    pub filter: Filter,
    /// Keep a position under this name.
    pub name: Option<PositionName>,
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
        store: &Arc<PositionStore>,
        caller: &Grant,
        request: Request,
        waker: &Waker,
    ) -> Result<Self> {
        let Request { target, since, filter, name } = request;
        let feeds = match target {
            Target::One(feed) => vec![feed],
            Target::Everything => caller.feeds(),
        };
        // Join before asking for the head, so that memory reaches back to it and no table read is needed.
        let mut reader = Reader::new(tail.clone(), &caller.organization.id, &feeds, Some(waker));
        let now = tail.sync().await?;
        since.map(|since| since.check_not_after(now.latest)).transpose()?;

        let mut position = None;
        if let Some(name) = name {
            let (feed, filters) = (
                if let Target::One(feed) = target { feed.key } else { 0 },
                serde_json::json!(filter),
            );
            let key = digest::of([
                caller.subject().to_string(),
                feed.to_string(),
                filters.to_string(),
                name.key(),
            ]);
            let stored = Position::open(store, key, &name, since.unwrap_or(now.head)).await?;
            reader.skip_to(stored.confirmed());
            position = Some(stored);
        }
        reader.skip_to(since.unwrap_or(if position.is_some() { EventId::MIN } else { now.head }));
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
        let (target, filter, mut sent) = (self.target, self.filter.as_deref(), 0);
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
            self.position.iter_mut().for_each(Position::note_sent);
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
        self.position.take().into_iter().for_each(Position::complete);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        METRICS.subscriptions.dec();
    }
}
