use std::time::{Duration, Instant};

use sqlx::PgConnection;

use super::{Database, TRUSTED_IDLE, ping, within};
use crate::error::Result;

/// One task's own connection, opened when needed and thrown away after any failure.
pub struct Dedicated {
    database: Database,
    limit: Duration,
    idle: Option<(PgConnection, Instant)>,
}

impl Dedicated {
    /// `limit` bounds each use.
    pub fn new(database: &Database, limit: Duration) -> Self {
        Self { database: database.clone(), limit, idle: None }
    }

    pub async fn run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T>,
    ) -> Result<T> {
        let mut connection = self.take().await?;
        let value = within(self.limit, work(&mut connection)).await?;
        self.idle = Some((connection, Instant::now()));
        Ok(value)
    }

    async fn take(&mut self) -> Result<PgConnection> {
        if let Some((mut connection, since)) = self.idle.take()
            && (since.elapsed() < TRUSTED_IDLE || ping(&mut connection).await.is_ok())
        {
            return Ok(connection);
        }
        self.database.connect().await
    }
}
