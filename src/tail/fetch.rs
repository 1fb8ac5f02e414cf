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

/// In events and in bytes.
const PAGE: (usize, usize) = (1000, 512 * 1024);
/// For a slow reader, and for all once the pages that readers hold come to `MAX_WEIGHT`.
const SMALL_PAGE: (usize, usize) = (32, 16 * 1024);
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
        let (events, bytes) =
            if self.is_slow || Backlog::total_weight() > MAX_WEIGHT { SMALL_PAGE } else { PAGE };
        // The position counts too: erasing the newest events leaves the table's head behind it.
        let (generation, position) = (tail.topics.generation(), tail.position());
        let page = turn.read(&feeds, Span::after(*after, events, bytes)).await?;
        METRICS.catch_up_reads.inc();
        page.check_kept(*after)?;
        let upto = page.cut_at.unwrap_or(page.head.max(position));
        Ok(Arc::new(Backlog::new(*after, upto, page.events, generation)))
    }
}
