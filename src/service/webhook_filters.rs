//! A cache of the filters of each client's webhooks, which its REST replay goes by.

use std::sync::Arc;

use quick_cache::Weighter;
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::event::Filter;
use crate::infra::error::Result;
use crate::webhook::Webhooks;

const MAX_BYTES: u64 = 16 << 20;
const USUAL_CLIENTS: usize = 1024;

/// Any change to one of the organization's webhooks raises the version, so an outdated entry is never used.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    client: Uuid,
    version: i64,
}

pub struct WebhookFilters(Cache<Key, Arc<[Filter]>, ByBytes>);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Arc<[Filter]>> for ByBytes {
    fn weight(&self, _: &Key, filters: &Arc<[Filter]>) -> u64 {
        let bytes = filters.iter().map(|filter| size_of::<Filter>() + filter.stored_bytes());
        (size_of::<Key>() * 8 + bytes.sum::<usize>()) as u64
    }
}

impl Default for WebhookFilters {
    fn default() -> Self {
        Self(Cache::with_weighter(USUAL_CLIENTS, MAX_BYTES, ByBytes))
    }
}

impl WebhookFilters {
    /// A user has none.
    pub(super) async fn get(&self, webhooks: Webhooks<'_>) -> Result<Arc<[Filter]>> {
        let Ok(client) = webhooks.caller.backend() else { return Ok(Arc::default()) };
        let key = Key {
            client: client.id,
            version: webhooks.access.webhooks_version(&client.organization),
        };
        self.0.get_or_insert_async(&key, webhooks.filters()).await
    }
}
