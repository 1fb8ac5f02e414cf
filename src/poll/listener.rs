//! Asks for a poll when another node commits.
//!
//! This only cuts latency. The node polls anyway, so nothing is lost with a notification, or behind a pooler
//! that passes none on.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::status::Status;
use crate::infra::db::{self, Connector};
use crate::infra::error::Result;
use crate::log::CHANNEL;

const PROBE_AFTER: Duration = Duration::from_secs(5);

pub async fn listen(status: Arc<Status>, connector: Connector, node: String) {
    loop {
        if let Err(error) = relay(&status, &connector, &node).await {
            tracing::debug!(%error, "listening again");
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn relay(status: &Status, connector: &Connector, node: &str) -> Result<()> {
    let server_changes = status.server_changes();
    let mut listener = connector.listen(CHANNEL).await?;
    // The loop reconnects after a failover. The previous server may still run, but will send no
    // notifications.
    while status.server_changes() == server_changes {
        while let Ok(notification) = timeout(PROBE_AFTER, listener.try_recv()).await {
            if notification?.is_none_or(|notification| notification.payload() != node) {
                status.ask_for_poll();
            }
        }
        // A dead connection is also silent, so a quiet one is tested.
        let probe = sqlx::raw_sql("select").execute(&mut listener);
        db::within(PROBE_AFTER, async { Ok(probe.await?) }).await?;
    }
    Ok(())
}
