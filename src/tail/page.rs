//! Events that were read from Postgres for a reader that is behind the cache.

use std::sync::Arc;

use crate::event::{Event, EventId};
use crate::infra::budget::Reservation;

/// Every event of some feeds that lies after `after`, up to and including `upto`.
pub(super) struct CatchUpPage {
    pub after: EventId,
    pub upto: EventId,
    pub events: Vec<Arc<Event>>,
    /// The generation of the first feed's cache, just before the page was read.
    pub generation: u64,
    /// A page that readers share is counted against the one that read it.
    pub memory: Reservation,
}
