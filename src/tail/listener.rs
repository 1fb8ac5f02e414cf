use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgListener;
use tokio::time::{sleep, timeout};

use super::Tail;
use crate::db::{self, Database};
use crate::error::Result;
use crate::log::CHANNEL;

const PROBE_AFTER: Duration = Duration::from_secs(5);

/// Wakes the tail when another node commits. This only cuts latency: the tail polls regardless, so a
/// lost notification, or a pooler that passes none on, loses nothing.
pub async fn listen(tail: Arc<Tail>, database: Database, node: String) {
    loop {
        if let Err(error) = relay(&tail, &database, &node).await {
            tracing::debug!(%error, "listening again");
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn relay(tail: &Tail, database: &Database, node: &str) -> Result<()> {
    let mut listener = PgListener::connect_with(&database.pool(1)).await?;
    db::within(PROBE_AFTER, async { Ok(listener.listen(CHANNEL).await?) }).await?;
    loop {
        while let Ok(notification) = timeout(PROBE_AFTER, listener.try_recv()).await {
            if notification?.is_none_or(|notification| notification.payload() != node) {
                tail.wake.notify_one();
            }
        }
        // Silence may be a connection that has died without a word.
        let probe = sqlx::raw_sql("select").execute(&mut listener);
        db::within(PROBE_AFTER, async { Ok(probe.await?) }).await?;
    }
}
