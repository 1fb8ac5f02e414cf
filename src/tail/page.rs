//! Events that were read from Postgres for a reader that is behind the cache.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::event::{Event, EventId};

static TOTAL_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Every event of some feeds that lies after `after`, up to and including `upto`.
pub(super) struct CatchUpPage {
    pub after: EventId,
    pub upto: EventId,
    pub events: Vec<Arc<Event>>,
    /// The tail's generation just before the page was read.
    pub generation: u64,
    pub memory_bytes: usize,
}

impl CatchUpPage {
    pub fn new(after: EventId, upto: EventId, events: Vec<Arc<Event>>, generation: u64) -> Self {
        let memory_bytes =
            size_of::<Self>() + events.iter().map(|event| event.memory_bytes()).sum::<usize>();
        TOTAL_BYTES.fetch_add(memory_bytes, Ordering::Relaxed);
        Self { after, upto, events, generation, memory_bytes }
    }

    /// The memory that all pages on this node hold.
    pub fn total_bytes() -> usize {
        TOTAL_BYTES.load(Ordering::Relaxed)
    }
}

impl Drop for CatchUpPage {
    fn drop(&mut self) {
        TOTAL_BYTES.fetch_sub(self.memory_bytes, Ordering::Relaxed);
    }
}
