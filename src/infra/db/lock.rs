//! Feedgate's advisory locks. The migrations take the same ones, by their numbers.

use sqlx::PgConnection;

use crate::infra::error::Result;

/// "feeg" in ASCII. It keeps these apart from the locks of an application in the same database.
const CLASS: i32 = 1_717_920_103;

#[derive(Debug, Clone, Copy)]
pub enum Lock {
    /// Held from assigning event ids until they are committed.
    Append = 1,
    /// Taken only in SQL, by the function that adds partitions.
    Partitions = 2,
    /// Taken only in SQL, by `feedgate.mark_purged`.
    Watermarks = 3,
    /// Shared by the nodes while they record webhook attempts.
    Deliveries = 4,
    Migration = 5,
}

impl Lock {
    /// Takes the lock until the transaction ends.
    pub async fn take(self, db: &mut PgConnection) -> Result<()> {
        let take = sqlx::query("select pg_advisory_xact_lock($1, $2)");
        take.bind(CLASS).bind(self as i32).execute(db).await?;
        Ok(())
    }

    /// Waits until those who hold the lock now have committed, and does not keep it.
    pub async fn wait_for_holders(self, db: &mut PgConnection) -> Result<()> {
        let mut savepoint = super::begin(db).await?;
        self.take(&mut savepoint).await?;
        Ok(savepoint.rollback().await?)
    }
}
