use std::ops::ControlFlow;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use compact_str::CompactString;
use futures::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::Tail;
use super::topic::{Backlog, Topic};
use crate::error::{Error, Result};
use crate::event::{Event, EventId, Feed};
use crate::log::Span;
use crate::metrics::METRICS;

const PAGE_EVENTS: usize = 1000;
const PAGE_BYTES: usize = 512 * 1024;
const RETRY_AFTER: Duration = Duration::from_millis(250);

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

    /// Lets go of a page that the reader is too slow to use up.
    pub fn release_page(&mut self) {
        self.behind = Behind::No;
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
                    Some(progress) => return Poll::Ready(Ok(progress)),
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
        let (tail, organization, cursor) =
            (self.tail.clone(), self.organization.clone(), self.cursor);
        let topics: Vec<_> = self.topics.iter().map(|(topic, _)| topic.clone()).collect();
        AbortOnDropHandle::new(tokio::spawn(async move {
            match fetch(&tail, &organization, &topics, cursor).await {
                Ok(page) => Ok(Some(page)),
                Err(expired @ Error::CursorExpired { .. }) => Err(expired),
                Err(error) => {
                    tracing::debug!(%error, "a catch-up read failed; retrying");
                    tokio::time::sleep(RETRY_AFTER).await;
                    Ok(None)
                }
            }
        }))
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

async fn fetch(
    tail: &Tail,
    organization: &str,
    topics: &[Arc<Topic>],
    cursor: EventId,
) -> Result<Arc<Backlog>> {
    let [topic] = topics else { return read_table(tail, organization, topics, cursor).await };
    let mut pages = topic.pages.lock().await;
    let generation = tail.topics.generation();
    let covers = |page: &Arc<Backlog>| {
        page.generation == generation && (page.after..page.upto).contains(&cursor)
    };
    if let Some(page) = pages.iter().filter_map(Weak::upgrade).find(covers) {
        return Ok(page);
    }
    let page = read_table(tail, organization, topics, cursor).await?;
    pages.retain(|page| page.strong_count() > 0);
    pages.push(Arc::downgrade(&page));
    tail.topics.keep(page.clone());
    Ok(page)
}

async fn read_table(
    tail: &Tail,
    organization: &str,
    topics: &[Arc<Topic>],
    after: EventId,
) -> Result<Arc<Backlog>> {
    let feeds: Vec<_> = topics.iter().map(|topic| topic.feed).collect();
    let turn = tail.history.turn(organization).await;
    // The position counts too: erasing the newest events leaves the table's head behind it.
    let (generation, position) = (tail.topics.generation(), tail.position());
    let page = turn.read(&feeds, Span::after(after, PAGE_EVENTS, PAGE_BYTES)).await?;
    METRICS.catch_up_reads.inc();
    page.check_kept(after)?;
    let upto = if page.is_cut { page.end() } else { page.end().max(position) };
    Ok(Arc::new(Backlog { after, upto, events: page.events, generation }))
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
