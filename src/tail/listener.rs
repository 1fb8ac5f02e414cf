use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Tail;
use crate::db::{self, Connector};
use crate::error::Result;
use crate::log::CHANNEL;

const PROBE_AFTER: Duration = Duration::from_secs(5);

/// Wakes the tail when another node commits. This only cuts latency: the tail polls regardless, so a
/// lost notification, or a pooler that passes none on, loses nothing.
pub async fn listen(tail: Arc<Tail>, connector: Connector, node: String) {
    loop {
        if let Err(error) = relay(&tail, &connector, &node).await {
            tracing::debug!(%error, "listening again");
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn relay(tail: &Tail, connector: &Connector, node: &str) -> Result<()> {
    let server_changes = tail.server_changes();
    let mut listener = connector.listen(CHANNEL).await?;
    // The previous server may still be running, with nothing more to tell.
    while tail.server_changes() == server_changes {
        while let Ok(notification) = timeout(PROBE_AFTER, listener.try_recv()).await {
            if notification?.is_none_or(|notification| notification.payload() != node) {
                tail.wake.notify_one();
            }
        }
        // Silence may be a connection that has died without a word.
        let probe = sqlx::raw_sql("select").execute(&mut listener);
        db::within(PROBE_AFTER, async { Ok(probe.await?) }).await?;
    }
    Ok(())
}
