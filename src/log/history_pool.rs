//! Reads of past events. They have a connection pool of their own, and one organization may use about half
//! of it at most. So neither a mass reconnect nor one organization's replay can starve other work.

use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{Page, Span};
use crate::event::{Event, EventId, Feed};
use crate::infra::db::{Database, Pool};
use crate::infra::error::Result;

const TURN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct History {
    pool: Pool,
    turns: Semaphore,
    turns_per_organization: usize,
    queues: Mutex<HashMap<CompactString, Arc<Semaphore>>>,
}

/// A permit to use one of the history pool's connections.
pub struct Turn<'a> {
    pool: &'a Pool,
    _permits: (OwnedSemaphorePermit, SemaphorePermit<'a>),
}

impl History {
    pub fn new(database: &Database, connections: usize) -> Self {
        Self {
            pool: Pool::new(database, connections),
            turns: Semaphore::new(connections),
            turns_per_organization: connections.div_ceil(2),
            queues: Mutex::default(),
        }
    }

    pub async fn turn(&self, organization: &str) -> Turn<'_> {
        let new_queue = || Arc::new(Semaphore::new(self.turns_per_organization));
        let queue = self.queues.lock().entry(organization.into()).or_insert_with(new_queue).clone();
        let own = queue.acquire_owned().await.expect("never closed");
        Turn {
            pool: &self.pool,
            _permits: (own, self.turns.acquire().await.expect("never closed")),
        }
    }
}

impl Turn<'_> {
    pub async fn read(&self, feeds: &[Feed], span: Span) -> Result<Page> {
        let server = self.pool.database().server();
        self.run(async move |db| super::read(db, server, feeds, span).await).await
    }

    pub async fn events_by_id(&self, ids: &[EventId]) -> Result<Vec<Arc<Event>>> {
        let server = self.pool.database().server();
        self.run(async move |db| super::events_by_id(db, server, ids).await).await
    }

    pub async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        self.pool.acquire().await?.run(TURN_TIMEOUT, async move |db| work(db).await).await
    }
}
