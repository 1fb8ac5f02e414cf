//! The caches of one feed.
//!
//! Most readers share the cache of the whole feed. A reader that wants only the events with some value, such
//! as one `data.documentId`, gets a narrowed cache that has only those. So an event wakes only the readers that
//! it matches, and finding them takes one lookup for each path, however many readers there are.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::feed_cache::{FeedCache, Narrowing};
use crate::event::{Event, EventId, Scalar};

/// Each path costs every event of the feed a lookup. Readers of any further path share the whole feed's cache.
const MAX_PATHS: usize = 16;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[derive(Default)]
pub(super) struct FeedCaches {
    whole: Option<CacheInUse>,
    narrowed: Vec<CachesOfPath>,
    /// The feed's last event since it has had readers.
    pub newest: EventId,
}

struct CachesOfPath {
    path: Box<str>,
    by_value: HashMap<u64, CacheInUse>,
}

struct CacheInUse {
    cache: Arc<FeedCache>,
    readers: usize,
}

/// Two values with the same hash share a cache. That is harmless, because every reader still applies its filter.
pub(super) fn hash_of(value: &Scalar) -> u64 {
    HASHER.hash_one(value)
}

impl FeedCaches {
    /// Returns a cache that has at least the events that `narrowing` asks for. `new_cache` makes a missing one.
    pub fn add_reader(
        &mut self,
        narrowing: Option<Narrowing>,
        new_cache: impl Fn(Option<Narrowing>) -> FeedCache,
    ) -> Arc<FeedCache> {
        let unused = |narrowing| CacheInUse { cache: new_cache(narrowing).into(), readers: 0 };
        let in_use = if let Some(narrowing) = narrowing
            && let Some(caches) = self.find_or_add_path(&narrowing.path)
        {
            caches.by_value.entry(narrowing.value_hash).or_insert_with(|| unused(Some(narrowing)))
        } else {
            self.whole.get_or_insert_with(|| unused(None))
        };
        in_use.readers += 1;
        in_use.cache.clone()
    }

    fn find_or_add_path(&mut self, path: &str) -> Option<&mut CachesOfPath> {
        let is_new = self.narrowed.iter().all(|caches| *caches.path != *path);
        if is_new && self.narrowed.len() < MAX_PATHS {
            self.narrowed.push(CachesOfPath { path: path.into(), by_value: HashMap::default() });
        }
        self.narrowed.iter_mut().find(|caches| *caches.path == *path)
    }

    pub fn remove_reader(&mut self, cache: &FeedCache) {
        let Some(Narrowing { path, value_hash }) = cache.narrowing.as_deref() else {
            self.whole.take_if(CacheInUse::remove_reader);
            return;
        };
        if let Some(caches) = self.narrowed.iter_mut().find(|caches| caches.path == *path)
            && caches.by_value.get_mut(value_hash).is_some_and(CacheInUse::remove_reader)
        {
            caches.by_value.remove(value_hash);
        }
        self.narrowed.retain(|caches| !caches.by_value.is_empty());
    }

    pub fn is_unused(&self) -> bool {
        self.whole.is_none() && self.narrowed.is_empty()
    }

    /// The caches that an event of this feed belongs in.
    #[inline]
    pub fn for_event(&self, event: &Event) -> impl Iterator<Item = &Arc<FeedCache>> {
        let narrowed = self.narrowed.iter().filter_map(|caches| {
            let value = Scalar::parse(event.value_at(&caches.path)?)?;
            caches.by_value.get(&hash_of(&value))
        });
        self.whole.iter().chain(narrowed).map(|in_use| &in_use.cache)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<FeedCache>> {
        let narrowed = self.narrowed.iter().flat_map(|caches| caches.by_value.values());
        self.whole.iter().chain(narrowed).map(|in_use| &in_use.cache)
    }
}

impl CacheInUse {
    /// Returns true if that was the last reader, and then frees the events.
    fn remove_reader(&mut self) -> bool {
        self.readers -= 1;
        if self.readers == 0 {
            self.cache.contents.write().reset(EventId::MAX);
        }
        self.readers == 0
    }
}
