use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use compact_str::CompactString;
use futures::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::Tail;
use super::fetch::{Fetch, SMALL_PAGE_WEIGHT};
use super::topic::{Backlog, Topic};
use crate::error::Result;
use crate::event::{Event, EventId, Feed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Nothing more until the reader's waker is woken.
    CaughtUp,
    More,
}

/// A cursor over some feeds. It yields each of their events once and in order, from memory when it
/// can and from the table when it must, with no seam between the two.
pub struct Reader {
    tail: Arc<Tail>,
    organization: CompactString,
    /// Each feed's topic, and the place of this reader's waker in it.
    topics: Box<[(Arc<Topic>, Option<usize>)]>,
    cursor: EventId,
    behind: Behind,
    /// It gave a page back, and has not caught up since.
    is_slow: bool,
}

enum Behind {
    No,
    /// A task of its own, so that a reader that is not being polled holds up no one.
    Fetching(AbortOnDropHandle<Result<Option<Arc<Backlog>>>>),
    Reading(Arc<Backlog>),
}

impl Reader {
    /// `feeds` is one feed, or a user's followed by groups'. `waker` hears of their new events.
    pub fn new(tail: Arc<Tail>, organization: &str, feeds: &[Feed], waker: Option<&Waker>) -> Self {
        let join = |feed: &Feed| {
            let topic = tail.topics.join(*feed);
            let place = waker.map(|waker| topic.state.write().wakers.insert(waker.clone()));
            (topic, place)
        };
        let topics = feeds.iter().map(join).collect();
        Self {
            tail,
            organization: organization.into(),
            topics,
            cursor: EventId::MIN,
            behind: Behind::No,
            is_slow: false,
        }
    }

    /// Every event up to here has been visited.
    pub fn cursor(&self) -> EventId {
        self.cursor
    }

    pub fn skip_to(&mut self, cursor: EventId) {
        self.cursor = self.cursor.max(cursor);
    }

    /// Puts back the event that was visited last.
    pub fn step_back(&mut self, last: EventId) {
        self.cursor = last.just_before();
    }

    /// Whether the reader holds a page of the table, or is fetching one.
    pub fn holds_page(&self) -> bool {
        !matches!(self.behind, Behind::No)
    }

    /// Lets go of a large page that the reader is too slow to use up. It gets small ones from then on.
    pub fn release_page(&mut self) {
        match &self.behind {
            Behind::No => {}
            Behind::Reading(page) if page.weight <= SMALL_PAGE_WEIGHT => {}
            _ => (self.behind, self.is_slow) = (Behind::No, true),
        }
    }

    /// Lets go of a page that an erasure has outdated.
    pub fn discard_outdated(&mut self) {
        if matches!(&self.behind, Behind::Reading(page) if page.generation != self.tail.topics.generation())
        {
            self.behind = Behind::No;
        }
    }

    /// Visits the next events until `visit` breaks. The only error is an expired cursor; while the
    /// database is away the reader waits.
    ///
    /// Without `may_fetch`, a reader that needs the table is left pending, with no wake-up arranged.
    pub fn poll_read(
        &mut self,
        cx: &mut Context,
        may_fetch: bool,
        mut visit: impl FnMut(&Arc<Event>) -> ControlFlow<()>,
    ) -> Poll<Result<Progress>> {
        loop {
            self.discard_outdated();
            match &mut self.behind {
                Behind::No => match self.read_memory(&mut visit) {
                    Some(progress) => {
                        self.is_slow = false;
                        return Poll::Ready(Ok(progress));
                    }
                    None if may_fetch => self.behind = Behind::Fetching(self.fetch()),
                    None => return Poll::Pending,
                },
                Behind::Fetching(task) => {
                    let fetched = ready!(task.poll_unpin(cx));
                    self.behind = Behind::No;
                    // The task is only ever cancelled when the runtime is stopping.
                    if let Some(page) = fetched.unwrap_or(Ok(None))? {
                        self.behind = Behind::Reading(page);
                    }
                }
                Behind::Reading(page) => {
                    let start = page.events.partition_point(|event| event.id <= self.cursor);
                    if walk(&mut self.cursor, &page.events[start..], visit) == Progress::CaughtUp {
                        self.cursor = self.cursor.max(page.upto);
                        self.behind = Behind::No;
                    }
                    return Poll::Ready(Ok(Progress::More));
                }
            }
        }
    }

    /// `None` if some ring does not reach back to the cursor.
    #[inline]
    fn read_memory(
        &mut self,
        visit: impl FnMut(&Arc<Event>) -> ControlFlow<()>,
    ) -> Option<Progress> {
        if let [(topic, _)] = &*self.topics {
            let state = topic.state.read();
            let events = state.after(self.cursor)?;
            return Some(walk(&mut self.cursor, events, visit));
        }
        // The rings are read one after another, so only up to a position that all have reached.
        let upto = self.tail.position();
        let mut merged = Vec::new();
        for (topic, _) in &self.topics {
            merged.extend(
                topic.state.read().after(self.cursor)?.take_while(|it| it.id <= upto).cloned(),
            );
        }
        merged.sort_by_key(|event| event.id);
        merged.dedup_by_key(|event| event.id);
        Some(walk(&mut self.cursor, &merged, visit))
    }

    fn fetch(&self) -> AbortOnDropHandle<Result<Option<Arc<Backlog>>>> {
        let fetch = Fetch {
            tail: self.tail.clone(),
            organization: self.organization.clone(),
            topics: self.topics.iter().map(|(topic, _)| topic.clone()).collect(),
            after: self.cursor,
            is_slow: self.is_slow,
        };
        AbortOnDropHandle::new(tokio::spawn(fetch.run()))
    }
}

#[inline]
fn walk<'a>(
    cursor: &mut EventId,
    events: impl IntoIterator<Item = &'a Arc<Event>>,
    mut visit: impl FnMut(&Arc<Event>) -> ControlFlow<()>,
) -> Progress {
    for event in events {
        *cursor = event.id;
        if visit(event).is_break() {
            return Progress::More;
        }
    }
    Progress::CaughtUp
}

impl Drop for Reader {
    fn drop(&mut self) {
        for (topic, place) in &self.topics {
            if let Some(place) = place {
                topic.state.write().wakers.remove(*place);
            }
            self.tail.topics.leave(topic);
        }
    }
}
