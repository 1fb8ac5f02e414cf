use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::RwLock;
use slab::Slab;

use crate::event::{Event, EventId, Feed};

/// One feed that has readers on this node.
pub(super) struct Topic {
    pub feed: Feed,
    pub state: RwLock<State>,
    /// Held while reading the table, so that readers at the same place share one read.
    pub pages: tokio::sync::Mutex<Vec<Weak<Backlog>>>,
}

pub(super) struct State {
    /// Every event of the feed after `floor`, up to the tail's position. An idle topic's has no buffer.
    ring: VecDeque<Arc<Event>>,
    pub floor: EventId,
    pub wakers: Slab<Waker>,
}

/// Every event of some feeds after `after`, up to `upto`, as read from the table.
pub(super) struct Backlog {
    pub after: EventId,
    pub upto: EventId,
    pub events: Vec<Arc<Event>>,
    /// [`Topics::generation`](super::Topics::generation) from before the read.
    pub generation: u64,
    pub weight: usize,
}

/// The weight of all the pages that readers hold.
static BACKLOG_WEIGHT: AtomicUsize = AtomicUsize::new(0);

impl Backlog {
    pub fn new(after: EventId, upto: EventId, events: Vec<Arc<Event>>, generation: u64) -> Self {
        let weight = size_of::<Self>() + events.iter().map(|event| event.weight()).sum::<usize>();
        BACKLOG_WEIGHT.fetch_add(weight, Ordering::Relaxed);
        Self { after, upto, events, generation, weight }
    }

    pub fn total_weight() -> usize {
        BACKLOG_WEIGHT.load(Ordering::Relaxed)
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        BACKLOG_WEIGHT.fetch_sub(self.weight, Ordering::Relaxed);
    }
}

impl Topic {
    pub fn new(feed: Feed, floor: EventId) -> Self {
        let state = State { ring: VecDeque::new(), floor, wakers: Slab::with_capacity(1) };
        Self { feed, state: RwLock::new(state), pages: Default::default() }
    }

    pub fn wake(&self) {
        self.state.read().wakers.iter().for_each(|(_, waker)| waker.wake_by_ref());
    }
}

impl State {
    /// The events after `cursor`, or `None` if the ring does not reach back that far.
    #[inline]
    pub fn after(&self, cursor: EventId) -> Option<impl Iterator<Item = &Arc<Event>>> {
        if cursor < self.floor {
            return None;
        }
        // Most readers are one event behind, or none.
        let length = self.ring.len();
        let start = match self.ring.iter().rev().take(2).position(|event| event.id <= cursor) {
            Some(unread) => length - unread,
            None => self.ring.partition_point(|event| event.id <= cursor),
        };
        Some(self.ring.range(start..))
    }

    /// Adds an event, and says whether it is the first after `position`.
    pub fn push(&mut self, event: &Arc<Event>, position: EventId) -> bool {
        let is_first = self.ring.back().is_none_or(|last| last.id <= position);
        self.ring.push_back(event.clone());
        is_first
    }

    pub fn evict(&mut self, upto: EventId) {
        while let Some(event) = self.ring.pop_front_if(|event| event.id <= upto) {
            self.floor = event.id;
        }
        if self.ring.is_empty() {
            self.ring = VecDeque::new();
        }
    }

    pub fn reset(&mut self, floor: EventId) {
        (self.ring, self.floor) = (VecDeque::new(), floor);
    }
}
