use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{Page, Span};
use crate::db::{Database, Pool};
use crate::error::Result;
use crate::event::{Event, EventId, Feed};

const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// Reads of the past, on a pool of their own and in turns: neither a mass reconnect nor one
/// organization's replay can keep the database from anyone else.
pub struct History {
    pool: Pool,
    turns: Semaphore,
    turns_per_organization: usize,
    lines: Mutex<HashMap<CompactString, Arc<Semaphore>>>,
}

/// The right to read now.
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
            lines: Mutex::default(),
        }
    }

    pub async fn turn(&self, organization: &str) -> Turn<'_> {
        let new_line = || Arc::new(Semaphore::new(self.turns_per_organization));
        let line = self.lines.lock().entry(organization.into()).or_insert_with(new_line).clone();
        let own = line.acquire_owned().await.expect("never closed");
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
