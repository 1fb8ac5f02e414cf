//! A caller's named consumers: acknowledging, listing, measuring and deleting them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use chrono::TimeDelta;

use super::call::{Call, Durability};
use super::read_events::ReplayRequest;
use crate::event::{EventId, name};
use crate::feed::position_table::{self, StoredConsumer};
use crate::feed::{ConsumerKey, filter_digest};
use crate::infra::error::{Error, Result};
use crate::limits;
use crate::replay::{PageSize, Period, Start};

/// A request may read this many pages to measure consumers. Each further page counts as one more call.
const FREE_PAGES: usize = 20;
/// A listed consumer, with the keys of up to 1,000 feeds.
const BYTES_PER_FEED: usize = 64;
const BYTES_PER_CONSUMER: usize = 2048;

/// The events that a consumer has not acknowledged.
#[derive(Default, Clone, Copy)]
pub struct Backlog {
    /// Counted up to [`limits::PENDING_EVENTS`].
    pub count: usize,
    oldest: Option<EventId>,
}

impl Backlog {
    pub fn lag(self) -> TimeDelta {
        self.oldest.map_or(TimeDelta::zero(), EventId::age)
    }
}

impl Call {
    /// Moves a consumer up to and including the receipt's cursor, and never back.
    pub async fn acknowledge(&self, receipt: &str) -> Result<()> {
        let (key, cursor) = ConsumerKey::read_receipt(&self.caller, receipt)?;
        let positions = &self.gateway.positions;
        positions.acknowledge(key.position, self.check_cursor(cursor).await?);
        if self.acknowledgements == Durability::BeforeReply {
            positions.flush().await;
        }
        Ok(())
    }

    /// `only` chooses one name, and `after` leaves out the names up to it.
    pub async fn consumers(
        &self,
        only: Option<&str>,
        after: Option<&str>,
        count: PageSize,
    ) -> Result<Vec<StoredConsumer>> {
        for (field, given) in [("name", only), ("after", after)] {
            if let Some(given) = given {
                name::check(field, given, name::id)?;
            }
        }
        self.gateway.positions.flush().await;
        let consumers = {
            let db = &mut *self.session.connection().await?;
            position_table::consumers_of(db, &self.caller, only, after, count.get() as i64).await?
        };
        let bytes = consumers
            .iter()
            .map(|it| BYTES_PER_CONSUMER + it.consumer.feeds.len() * BYTES_PER_FEED);
        self.budget.reserve_loaded(bytes.sum()).await?;
        Ok(consumers)
    }

    /// Counts the events after a consumer's position that pass the filter which it was last used with.
    pub async fn backlog(&self, stored: &StoredConsumer) -> Result<Backlog> {
        let filter =
            position_table::filter_of(&mut *self.session.connection().await?, stored.key).await?;
        let digest = filter_digest(&self.caller, &stored.consumer.target, &filter).ok();
        let start =
            if digest == stored.filter_digest { stored.resume_cursor } else { stored.cursor };
        let mut request = ReplayRequest {
            start: Start::Since(start),
            period: Period::ALL,
            limit: PageSize::MAX,
            target: stored.consumer.target.clone(),
            filter,
            webhook_filters: Arc::default(),
        };
        let mut backlog = Backlog::default();
        loop {
            if self.pages_measured.fetch_add(1, Ordering::Relaxed) >= FREE_PAGES {
                self.gateway.rate_limiter.admit(&self.caller, 1).await?;
            }
            let page = match self.read_page(self.caller.clone(), &request).await {
                Err(Error::CursorExpired { oldest_available }) => {
                    request.start = Start::Since(oldest_available.into());
                    continue;
                }
                // The caller has left the consumer's group.
                Err(Error::NotFound(_)) => return Ok(backlog),
                page => page?,
            };
            backlog.oldest = backlog.oldest.or(page.events.first().map(|event| event.id));
            backlog.count = limits::PENDING_EVENTS.min(backlog.count + page.events.len());
            if !page.has_more || backlog.count == limits::PENDING_EVENTS {
                return Ok(backlog);
            }
            request.start = Start::Since(page.resume_cursor);
        }
    }

    /// Forgets the caller's positions of this name, and returns how many there were.
    pub async fn delete_consumer(&self, name: &str) -> Result<usize> {
        name::check("name", name, name::id)?;
        let connection = self.session.connection().await?;
        connection
            .read_committed(async |db| {
                position_table::delete_consumer(db, &self.caller, name).await
            })
            .await
    }
}
