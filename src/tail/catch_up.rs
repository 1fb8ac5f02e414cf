//! One read of Postgres, for a reader whose cursor is older than the cache.

use std::sync::{Arc, Weak};
use std::time::Duration;

use compact_str::CompactString;

use super::cache::Tail;
use super::feed_cache::FeedCache;
use super::page::CatchUpPage;
use crate::event::EventId;
use crate::infra::db::OutageLog;
use crate::infra::error::{Error, Result};
use crate::infra::metrics::METRICS;
use crate::log::Span;

/// The smallest page. A larger one is a multiple of it.
const UNIT_EVENTS: usize = 32;
const UNIT_BYTES: usize = 16 * 1024;
const MAX_UNITS: usize = 32;
/// New pages shrink as the pages in memory come near this, so many readers share it about evenly.
const MAX_TOTAL_BYTES: usize = 64 << 20;
const RETRY_AFTER: Duration = Duration::from_millis(250);

static OUTAGES: OutageLog = OutageLog::new("reading history for feeds and webhooks");

pub(super) struct CatchUp {
    pub tail: Arc<Tail>,
    pub organization: CompactString,
    pub caches: Vec<Arc<FeedCache>>,
    pub after: EventId,
    /// A slow reader gets the smallest page, because it will hold the page for long.
    pub is_slow: bool,
}

impl CatchUp {
    /// Returns the next page. If the database is unavailable, it pauses and returns `None`.
    pub async fn run(self) -> Result<Option<Arc<CatchUpPage>>> {
        match OUTAGES.note(self.share_or_read().await) {
            Ok(page) => Ok(Some(page)),
            Err(expired @ Error::CursorExpired { .. }) => Err(expired),
            Err(_) => {
                tokio::time::sleep(RETRY_AFTER).await;
                Ok(None)
            }
        }
    }

    /// Readers of a single feed share their pages.
    async fn share_or_read(&self) -> Result<Arc<CatchUpPage>> {
        let [cache] = &self.caches[..] else { return self.read().await };
        let mut pages = cache.pages.lock().await;
        let generation = self.tail.generation();
        let covers_cursor = |page: &Arc<CatchUpPage>| {
            page.generation == generation && (page.after..page.upto).contains(&self.after)
        };
        if let Some(page) = pages.iter().filter_map(Weak::upgrade).find(covers_cursor) {
            return Ok(page);
        }
        let page = self.read().await?;
        pages.retain(|page| page.strong_count() > 0);
        pages.push(Arc::downgrade(&page));
        self.tail.keep_page(page.clone());
        Ok(page)
    }

    async fn read(&self) -> Result<Arc<CatchUpPage>> {
        let feeds = Vec::from_iter(self.caches.iter().map(|cache| cache.feed));
        let turn = self.tail.history.turn(&self.organization).await;
        let room = if self.is_slow {
            0
        } else {
            MAX_TOTAL_BYTES.saturating_sub(CatchUpPage::total_bytes())
        };
        let units = (room * MAX_UNITS).div_ceil(MAX_TOTAL_BYTES).max(1);

        let generation = self.tail.generation();
        let tail_cursor = self.tail.cursor();
        let page = turn
            .read(&feeds, Span::after(self.after, units * UNIT_EVENTS, units * UNIT_BYTES))
            .await?;
        METRICS.catch_up_reads.inc();
        page.check_kept(self.after)?;
        // If the newest events have been erased, the table's head is behind the tail's cursor.
        let upto = page.cut_at.unwrap_or(page.head.max(tail_cursor));
        Ok(Arc::new(CatchUpPage::new(self.after, upto, page.events, generation)))
    }
}
