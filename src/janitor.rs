//! Keeps every table from growing for ever. Each node runs this; no step minds being done twice.

use std::time::Duration;

use sqlx::PgConnection;

use crate::auth::{RateLimiter, journal, user};
use crate::db::{Database, Dedicated};
use crate::error::Result;
use crate::log::retention::Retention;
use crate::publish::outbox;
use crate::{feed, idempotency, webhook};

/// Detaching a partition waits for every query that may still be reading it.
const ROUND_TIMEOUT: Duration = Duration::from_secs(300);
/// The small tables are swept once in this many rounds.
const SWEEP_EVERY: u64 = 10;

pub async fn run(database: Database) {
    let mut connection = Dedicated::new(&database, ROUND_TIMEOUT);
    for round in 0.. {
        let Ok(retention) = connection.run(async |db| Retention::load(db).await).await else {
            tokio::time::sleep(Duration::from_secs(1)).await;
            continue;
        };
        if let Err(error) = connection.run(async move |db| purge(db, retention).await).await {
            tracing::warn!(%error, "could not apply retention; retrying");
        }
        if round % SWEEP_EVERY == 0
            && let Err(error) = connection.run(async move |db| sweep(db, retention).await).await
        {
            tracing::warn!(%error, "could not remove expired rows; retrying");
        }
        tokio::time::sleep(retention.interval()).await;
    }
}

async fn purge(db: &mut PgConnection, retention: Retention) -> Result<()> {
    let extended = retention.extend_partitions(db).await;
    let purged_to = retention.purge(db).await?;
    webhook::delivery::sweep(db, purged_to).await.and(extended)
}

async fn sweep(db: &mut PgConnection, retention: Retention) -> Result<()> {
    retention.sweep(db).await?;
    feed::sweep(db).await?;
    idempotency::sweep(db).await?;
    outbox::sweep(db).await?;
    user::sweep(db).await?;
    journal::sweep(db).await?;
    RateLimiter::sweep(db).await
}
