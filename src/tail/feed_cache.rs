//! The recent events of one feed that has readers on this node.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::{Mutex, RwLock};
use slab::Slab;

use super::page::CatchUpPage;
use crate::event::{Event, EventId, Feed};

pub(super) struct FeedCache {
    pub feed: Feed,
    /// `None` if it has all of the feed's events.
    pub narrowing: Option<Box<Narrowing>>,
    /// The key of its organization's feed.
    pub organization: i64,
    pub contents: RwLock<Contents>,
    /// The pages of this feed that some reader still holds, for other readers at the same cursor.
    pub pages: Mutex<Vec<Weak<CatchUpPage>>>,
    generation: AtomicU64,
}

/// Stands for the events that have one value at one path.
pub(super) struct Narrowing {
    pub path: Box<str>,
    pub value_hash: u64,
}

pub(super) struct Contents {
    /// Every event of the feed after `complete_after`, up to the tail's cursor.
    events: VecDeque<Arc<Event>>,
    complete_after: EventId,
    /// The readers to wake when an event is added.
    pub wakers: Slab<Waker>,
}

impl FeedCache {
    pub fn new(
        feed: Feed,
        narrowing: Option<Narrowing>,
        organization: i64,
        complete_after: EventId,
    ) -> Self {
        let contents =
            Contents { events: VecDeque::new(), complete_after, wakers: Slab::with_capacity(1) };
        Self {
            feed,
            narrowing: narrowing.map(Box::new),
            organization,
            contents: contents.into(),
            pages: Mutex::default(),
            generation: 0.into(),
        }
    }

    /// This number rises whenever pages that were read earlier must no longer be used.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn begin_generation(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn wake_readers(&self) {
        for (_, waker) in &self.contents.read().wakers {
            waker.wake_by_ref();
        }
    }
}

impl Contents {
    /// The events after `cursor`, or `None` if the cache does not reach back that far.
    #[inline]
    pub fn after(&self, cursor: EventId) -> Option<impl Iterator<Item = &Arc<Event>>> {
        if cursor < self.complete_after {
            return None;
        }
        // Most readers are one event behind, or none.
        let start = match self.events.iter().rev().take(2).position(|event| event.id <= cursor) {
            Some(unread) => self.events.len() - unread,
            None => self.events.partition_point(|event| event.id <= cursor),
        };
        Some(self.events.range(start..))
    }

    pub fn has_event_after(&self, cursor: EventId) -> bool {
        self.events.back().is_some_and(|last| last.id > cursor)
    }

    pub fn push(&mut self, event: Arc<Event>) {
        self.events.push_back(event);
    }

    /// Removes the events up to and including `upto`.
    pub fn evict(&mut self, upto: EventId) {
        while let Some(event) = self.events.pop_front_if(|event| event.id <= upto) {
            self.complete_after = event.id;
        }
        // An idle feed keeps no buffer.
        if self.events.is_empty() {
            self.events = VecDeque::new();
        }
    }

    pub fn reset(&mut self, complete_after: EventId) {
        self.events = VecDeque::new();
        self.complete_after = complete_after;
    }
}
