//! Tells a connection whose statement is still running from one that has silently died.
//!
//! Neither answers. Behind a pooler a connection has no backend of its own to look up, so the question
//! is whether Postgres is running any statement of Feedgate's that could be the connection's.

use std::time::{Duration, Instant};

use sqlx::Connection;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::connector::Connector;
use super::{sql_state, within};
use crate::infra::error::Result;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
/// Covers the time that a check's answer takes to arrive.
const CLOCK_ALLOWANCE: Duration = Duration::from_millis(500);

/// The last check. All who wait share it, so checking takes one connection at most.
#[derive(Default)]
pub(super) struct RunningStatements(Mutex<Option<Check>>);

struct Check {
    at: Instant,
    /// When the youngest of the slow statements began, if any is running.
    youngest_began: Result<Option<Instant>>,
}

impl RunningStatements {
    /// Returns once Postgres is known to be running no slow statement that began after `began`.
    pub async fn wait_until_none_since(&self, began: Instant, connector: &Connector) {
        loop {
            sleep(CHECK_INTERVAL).await;
            match self.youngest_began(connector).await {
                Ok(Some(youngest)) if youngest + CLOCK_ALLOWANCE >= began => {}
                Ok(_) => return,
                // A server that is full will let no backend be added either.
                Err(error) if error.has_sql_state(sql_state::TOO_MANY_CONNECTIONS) => return,
                Err(_) => {}
            }
        }
    }

    async fn youngest_began(&self, connector: &Connector) -> Result<Option<Instant>> {
        let mut last = self.0.lock().await;
        if let Some(check) = last.as_ref().filter(|check| check.at.elapsed() < CHECK_INTERVAL / 4) {
            return check.youngest_began.clone();
        }
        let youngest_began = Box::pin(ask(connector)).await;
        *last = Some(Check { at: Instant::now(), youngest_began: youngest_began.clone() });
        youngest_began
    }
}

async fn ask(connector: &Connector) -> Result<Option<Instant>> {
    let mut connection = connector.connect().await?;
    within(CHECK_TIMEOUT, async {
        let query = sqlx::query_scalar(include_str!("sql/youngest_slow_statement.sql"));
        let seconds: Option<f64> = query.fetch_one(&mut connection).await?;
        let began =
            seconds.and_then(|age| Instant::now().checked_sub(Duration::from_secs_f64(age)));
        connection.close().await?;
        Ok(began)
    })
    .await
}
