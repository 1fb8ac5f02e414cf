use std::sync::{Arc, Weak};
use std::time::Duration;

use compact_str::CompactString;

use super::Tail;
use super::topic::{Backlog, Topic};
use crate::db::Streak;
use crate::error::{Error, Result};
use crate::event::EventId;
use crate::log::Span;
use crate::metrics::METRICS;

/// A page has up to this many steps of events and bytes. A slow reader gets one step.
const MAX_STEPS: usize = 32;
const STEP_EVENTS: usize = 32;
const STEP_BYTES: usize = 16 * 1024;
/// Pages shrink as those that readers hold near this, so that many readers share it about evenly.
const MAX_WEIGHT: usize = 64 << 20;
pub(super) const SMALL_PAGE_WEIGHT: usize = 64 * 1024;
const RETRY_AFTER: Duration = Duration::from_millis(250);

static READS: Streak = Streak::new("reading history for feeds and webhooks");

/// One read of the table, for a reader that memory no longer reaches back to.
pub(super) struct Fetch {
    pub tail: Arc<Tail>,
    pub organization: CompactString,
    pub topics: Vec<Arc<Topic>>,
    pub after: EventId,
    pub is_slow: bool,
}

impl Fetch {
    /// `None`, after a pause, if the database is away.
    pub async fn run(self) -> Result<Option<Arc<Backlog>>> {
        match READS.note(self.share_or_read().await) {
            Ok(page) => Ok(Some(page)),
            Err(expired @ Error::CursorExpired { .. }) => Err(expired),
            Err(_) => {
                tokio::time::sleep(RETRY_AFTER).await;
                Ok(None)
            }
        }
    }

    async fn share_or_read(&self) -> Result<Arc<Backlog>> {
        let [topic] = &self.topics[..] else { return self.read().await };
        let mut pages = topic.pages.lock().await;
        let generation = self.tail.topics.generation();
        let covers = |page: &Arc<Backlog>| {
            page.generation == generation && (page.after..page.upto).contains(&self.after)
        };
        if let Some(page) = pages.iter().filter_map(Weak::upgrade).find(covers) {
            return Ok(page);
        }
        let page = self.read().await?;
        pages.retain(|page| page.strong_count() > 0);
        pages.push(Arc::downgrade(&page));
        self.tail.topics.keep(page.clone());
        Ok(page)
    }

    async fn read(&self) -> Result<Arc<Backlog>> {
        let Self { tail, after, .. } = self;
        let feeds: Vec<_> = self.topics.iter().map(|topic| topic.feed).collect();
        let turn = tail.history.turn(&self.organization).await;
        let room =
            if self.is_slow { 0 } else { MAX_WEIGHT.saturating_sub(Backlog::total_weight()) };
        let steps = (room * MAX_STEPS).div_ceil(MAX_WEIGHT).max(1);
        // The position counts too: erasing the newest events leaves the table's head behind it.
        let (generation, position) = (tail.topics.generation(), tail.position());
        let page =
            turn.read(&feeds, Span::after(*after, steps * STEP_EVENTS, steps * STEP_BYTES)).await?;
        METRICS.catch_up_reads.inc();
        page.check_kept(*after)?;
        let upto = page.cut_at.unwrap_or(page.head.max(position));
        Ok(Arc::new(Backlog::new(*after, upto, page.events, generation)))
    }
}
