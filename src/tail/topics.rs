use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::topic::{Backlog, Topic};
use crate::event::{Event, EventId, Feed};
use crate::metrics::METRICS;

/// All rings together; and, apart from them, all the pages kept for sharing.
const RING_BYTES: usize = 6 << 20;
const PAGE_BYTES: usize = 8 << 20;
const MAX_AGE: Duration = Duration::from_secs(3);

/// The node's topics, and the budgets that they share.
pub(super) struct Topics {
    registry: Mutex<Registry>,
    batches: Mutex<Budget<Batch>>,
    pages: Mutex<Budget<Arc<Backlog>>>,
    generation: AtomicU64,
}

/// One lock covers both, so that a new topic's floor is exactly where its ring starts.
struct Registry {
    topics: HashMap<i64, (Arc<Topic>, usize)>,
    position: EventId,
}

struct Batch {
    upto: EventId,
    topics: Vec<Arc<Topic>>,
}

impl Topics {
    pub fn new(position: EventId) -> Self {
        Self {
            registry: Mutex::new(Registry { topics: HashMap::default(), position }),
            batches: Mutex::new(Budget::new(RING_BYTES)),
            pages: Mutex::new(Budget::new(PAGE_BYTES)),
            generation: 0.into(),
        }
    }

    pub fn position(&self) -> EventId {
        self.registry.lock().position
    }

    /// Rises whenever what was read earlier must no longer be used.
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub fn join(&self, feed: Feed) -> Arc<Topic> {
        let Registry { topics, position } = &mut *self.registry.lock();
        let (topic, readers) = topics.entry(feed.key).or_insert_with(|| {
            METRICS.topics.inc();
            (Arc::new(Topic::new(feed, *position)), 0)
        });
        *readers += 1;
        topic.clone()
    }

    pub fn leave(&self, topic: &Topic) {
        if let Entry::Occupied(mut entry) = self.registry.lock().topics.entry(topic.feed.key) {
            entry.get_mut().1 -= 1;
            if entry.get().1 == 0 {
                METRICS.topics.dec();
                entry.remove().0.state.write().reset(EventId::MAX);
            }
        }
    }

    /// Adds the log's next events, wakes their readers, and returns the position before them.
    pub fn push(&self, events: &[Arc<Event>], upto: EventId) -> EventId {
        let (mut touched, mut bytes) = (Vec::new(), 0);
        let mut registry = self.registry.lock();
        let after = std::mem::replace(&mut registry.position, upto);
        for event in events {
            let mut is_kept = false;
            for (topic, _) in event.route.feeds().filter_map(|key| registry.topics.get(&key)) {
                is_kept = true;
                if topic.state.write().push(event, after) {
                    touched.push(topic.clone());
                }
            }
            bytes += if is_kept { event.weight() } else { 0 };
        }
        drop(registry);
        if !touched.is_empty() {
            touched.iter().for_each(|topic| topic.wake());
            self.batches.lock().add(Batch { upto, topics: touched }, bytes);
            self.evict();
        }
        after
    }

    /// Keeps a page alive for a moment, for other readers of its topic.
    pub fn keep(&self, page: Arc<Backlog>) {
        let (mut pages, weight) = (self.pages.lock(), page.weight);
        pages.add(page, weight);
        while pages.take_excess().is_some() {}
    }

    pub fn evict(&self) {
        let mut batches = self.batches.lock();
        while let Some(Batch { upto, topics }) = batches.take_excess() {
            topics.iter().for_each(|topic| topic.state.write().evict(upto));
        }
        let mut pages = self.pages.lock();
        while pages.take_excess().is_some() {}
    }

    /// Drops every cached event and goes on from `position`. Readers behind it use the table.
    pub fn forget(&self, position: EventId) {
        let mut registry = self.registry.lock();
        let is_jump = std::mem::replace(&mut registry.position, position) != position;
        for (topic, _) in registry.topics.values() {
            let mut state = topic.state.write();
            if is_jump { state.reset(position) } else { state.evict(position) }
        }
        self.generation.fetch_add(1, Ordering::Release);
        drop(registry);
        *self.batches.lock() = Budget::new(RING_BYTES);
        *self.pages.lock() = Budget::new(PAGE_BYTES);
    }
}

/// Items in order of age, within a limit of bytes. The newest always fits.
struct Budget<T> {
    items: VecDeque<(T, usize, Instant)>,
    bytes: usize,
    limit: usize,
}

impl<T> Budget<T> {
    fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), bytes: 0, limit }
    }

    fn add(&mut self, item: T, bytes: usize) {
        self.items.push_back((item, bytes, Instant::now()));
        self.bytes += bytes;
    }

    /// The oldest item, if it is too old or there is too much.
    fn take_excess(&mut self) -> Option<T> {
        let is_over = self.bytes > self.limit && self.items.len() > 1;
        let (item, bytes, _) =
            self.items.pop_front_if(|(.., at)| is_over || at.elapsed() > MAX_AGE)?;
        self.bytes -= bytes;
        Some(item)
    }
}
