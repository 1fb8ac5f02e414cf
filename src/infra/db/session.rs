//! One request's connection, and the transaction that may span its steps.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sqlx::postgres::PgTransactionManager;
use sqlx::{Connection, PgConnection, SqlStr};
use sqlx_core::transaction::TransactionManager;
use tokio::sync::{Mutex, MutexGuard};

use super::{Pool, Pooled, ServerId};
use crate::infra::error::Result;

const KEEP_OPEN_INTERVAL: Duration = Duration::from_secs(5);

/// One request's access to the database: a single connection at a time, taken only when needed.
///
/// Between [`begin`](Self::begin) and [`commit`](Self::commit) all of the request's work shares one
/// transaction, which is how an effect and its idempotency record commit together.
pub struct Session {
    pool: Pool,
    held: Mutex<Option<Box<Pooled>>>,
    was_used: AtomicBool,
}

/// The session's connection. Unless a transaction is open, dropping this gives it back to the pool.
pub struct Borrowed<'a>(MutexGuard<'a, Option<Box<Pooled>>>);

impl Session {
    pub fn new(pool: &Pool) -> Self {
        Self { pool: pool.clone(), held: Mutex::new(None), was_used: false.into() }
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
            *held = Some(self.pool.acquire().await?.into());
        }
        Ok(Borrowed(held))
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
        if let Some(mut connection) = self.held.lock().await.take() {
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
        self.0.as_mut().expect("held while borrowed").read_committed(work).await
    }
}

impl Deref for Borrowed<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        self.0.as_ref().expect("held while borrowed")
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        self.0.as_mut().expect("held while borrowed")
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.0.take_if(|connection| !connection.is_in_transaction());
    }
}
