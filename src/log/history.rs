use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use parking_lot::Mutex;
use sqlx::PgPool;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{Page, Span};
use crate::db::{self, Database};
use crate::error::Result;
use crate::event::{Event, EventId, Feed};

const CONNECTIONS: usize = 6;
const CONNECTIONS_PER_ORGANIZATION: usize = 3;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// Reads of the past, on a pool of their own and in turns: neither a mass reconnect nor one
/// organization's replay can keep the database from anyone else.
pub struct History {
    pool: PgPool,
    turns: Semaphore,
    lines: Mutex<HashMap<CompactString, Arc<Semaphore>>>,
}

/// The right to read now.
pub struct Turn<'a> {
    pool: &'a PgPool,
    _permits: (OwnedSemaphorePermit, SemaphorePermit<'a>),
}

impl History {
    pub fn new(database: &Database) -> Self {
        // One spare, since a connection takes a moment to get back to the pool.
        let pool = database.pool(CONNECTIONS as u32 + 1);
        Self { pool, turns: Semaphore::new(CONNECTIONS), lines: Mutex::default() }
    }

    pub async fn turn(&self, organization: &str) -> Turn<'_> {
        let new_line = || Arc::new(Semaphore::new(CONNECTIONS_PER_ORGANIZATION));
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
        let read = async { super::read(&mut *self.pool.acquire().await?, feeds, span).await };
        db::within(READ_TIMEOUT, read).await
    }

    pub async fn events_by_id(&self, ids: &[EventId]) -> Result<Vec<Arc<Event>>> {
        let read = async { super::events_by_id(&mut *self.pool.acquire().await?, ids).await };
        db::within(READ_TIMEOUT, read).await
    }
}
