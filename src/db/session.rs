use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};

use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres, Transaction};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::error::Result;

type Open = Option<Transaction<'static, Postgres>>;

/// One request's access to the database: a single connection at a time, taken only when needed.
///
/// Between [`begin`](Self::begin) and [`commit`](Self::commit) all of the request's work shares one
/// transaction, which is how an effect and its idempotency record commit together.
pub struct Session {
    pool: PgPool,
    transaction: Mutex<Open>,
    was_used: AtomicBool,
}

pub enum Borrowed<'a> {
    Pooled { connection: PoolConnection<Postgres>, _turn: MutexGuard<'a, Open> },
    InTransaction(MappedMutexGuard<'a, PgConnection>),
}

impl Session {
    pub fn new(pool: &PgPool) -> Self {
        Self { pool: pool.clone(), transaction: Mutex::new(None), was_used: false.into() }
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }

    pub async fn connection(&self) -> Result<Borrowed<'_>> {
        self.was_used.store(true, Ordering::Relaxed);
        Ok(match MutexGuard::try_map(self.transaction.lock().await, Option::as_deref_mut) {
            Ok(connection) => Borrowed::InTransaction(connection),
            Err(_turn) => Borrowed::Pooled { connection: self.pool.acquire().await?, _turn },
        })
    }

    pub async fn begin(&self) -> Result<()> {
        *self.transaction.lock().await = Some(self.pool.begin_with(super::BEGIN).await?);
        Ok(())
    }

    pub async fn commit(&self) -> Result<()> {
        if let Some(transaction) = self.transaction.lock().await.take() {
            transaction.commit().await?;
        }
        Ok(())
    }

    pub async fn roll_back(&self) {
        self.transaction.lock().await.take();
    }
}

impl Deref for Borrowed<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        match self {
            Self::Pooled { connection, .. } => connection,
            Self::InTransaction(connection) => connection,
        }
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        match self {
            Self::Pooled { connection, .. } => connection,
            Self::InTransaction(connection) => connection,
        }
    }
}
