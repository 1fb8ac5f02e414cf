//! One request's connection, and the transaction that may span its steps.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sqlx::postgres::PgTransactionManager;
use sqlx::{Connection, PgConnection, SqlStr};
use sqlx_core::transaction::TransactionManager;
use tokio::sync::{Mutex, MutexGuard};

use super::{Pool, Pooled, ServerId};
use crate::infra::budget::Owner;
use crate::infra::error::Result;

const KEEP_OPEN_INTERVAL: Duration = Duration::from_secs(5);
/// A connection that has been in use for this long may have been dropped by the network without an error.
const SUSPECT_AFTER: Duration = Duration::from_secs(10);
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// One request's access to the database: a single connection at a time, taken only when needed.
///
/// Between [`begin`](Self::begin) and [`commit`](Self::commit) all of the request's work shares one
/// transaction, which is how an effect and its idempotency record commit together.
pub struct Session {
    pool: Pool,
    owner: Owner,
    held: Mutex<Option<Box<Pooled>>>,
    was_used: AtomicBool,
    /// Set while the connection is borrowed.
    borrowed_at: parking_lot::Mutex<Option<Instant>>,
}

/// The session's connection. Unless a transaction is open, dropping this gives it back to the pool.
pub struct Borrowed<'a> {
    held: MutexGuard<'a, Option<Box<Pooled>>>,
    session: &'a Session,
}

impl Session {
    pub fn new(pool: &Pool, owner: Owner) -> Self {
        Self {
            pool: pool.clone(),
            owner,
            held: Mutex::new(None),
            was_used: false.into(),
            borrowed_at: None.into(),
        }
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }

    pub fn server(&self) -> ServerId {
        self.pool.database().server()
    }

    pub async fn connection(&self) -> Result<Borrowed<'_>> {
        self.was_used.store(true, Ordering::Relaxed);
        let mut held = self.held.lock().await;
        if held.is_none() {
            *held = Some(self.pool.acquire_for(self.owner).await?.into());
        }
        Ok(self.borrow(held))
    }

    fn borrow<'a>(&'a self, held: MutexGuard<'a, Option<Box<Pooled>>>) -> Borrowed<'a> {
        *self.borrowed_at.lock() = Some(Instant::now());
        Borrowed { held, session: self }
    }

    /// Resolves if the connection has long been in use while Postgres is running no statement for it. That
    /// is how a connection looks when the network has dropped it silently.
    ///
    /// Work that makes many short statements must therefore borrow the connection anew for each.
    pub async fn until_connection_is_dead(&self) {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let borrowed_at = *self.borrowed_at.lock();
            let Some(since) = borrowed_at.filter(|at| at.elapsed() > SUSPECT_AFTER) else {
                continue;
            };
            self.pool.database().wait_until_no_statement_since(since).await;
            // A slow statement may have just ended, and its answer may be on the way.
            tokio::time::sleep(WATCH_INTERVAL).await;
            if *self.borrowed_at.lock() == Some(since) {
                return;
            }
        }
    }

    /// sqlx's own `Transaction` borrows its connection, so it could not be kept here between calls.
    pub async fn begin(&self) -> Result<()> {
        let mut connection = self.connection().await?;
        let statement = SqlStr::from_static(super::BEGIN);
        Ok(PgTransactionManager::begin(&mut connection, Some(statement)).await?)
    }

    /// Runs long work that uses other connections, without letting an open transaction time out.
    pub async fn keep_open_during<T>(&self, work: impl Future<Output = T>) -> T {
        let keep_open = async {
            loop {
                tokio::time::sleep(KEEP_OPEN_INTERVAL).await;
                if let Some(connection) = &mut *self.held.lock().await {
                    // A failure shows itself at the commit.
                    let _ = sqlx::raw_sql("select").execute(&mut ***connection).await;
                }
            }
        };
        tokio::select! {
            value = work => value,
            never = keep_open => never,
        }
    }

    pub async fn commit(&self) -> Result<()> {
        let mut borrowed = self.borrow(self.held.lock().await);
        if let Some(mut connection) = borrowed.held.take() {
            PgTransactionManager::commit(&mut connection).await?;
        }
        Ok(())
    }

    pub async fn roll_back(&self) {
        self.held.lock().await.take();
    }
}

impl Borrowed<'_> {
    /// See [`Pooled::read_committed`].
    pub async fn read_committed<T>(
        mut self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        self.held.as_mut().expect("held while borrowed").read_committed(work).await
    }
}

impl Deref for Borrowed<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.held.as_ref().expect("held while borrowed")
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.held.as_mut().expect("held while borrowed")
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        *self.session.borrowed_at.lock() = None;
        self.held.take_if(|connection| !connection.is_in_transaction());
    }
}
