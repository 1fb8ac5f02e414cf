//! A node's lease, in the database.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use crate::infra::db::{self, ServerId};
use crate::infra::error::Result;
use crate::webhook::Webhook;
use crate::webhook::configuration::select_webhooks;

/// A node that has not renewed for this long loses its webhooks to the others.
pub(super) const TERM: Duration = Duration::from_secs(16);
/// A node that has not renewed for this long is left out when the webhooks are divided into shares.
const UNRESPONSIVE_AFTER: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy)]
pub(super) struct Lease {
    pub id: Uuid,
    /// This rises before each renewal. Claims and releases name their round, so one that timed out cannot
    /// take effect in a later round.
    pub round: i64,
    /// The server on which the lease was taken. Attempts are recorded only there, because another server
    /// may lack the retries that were recorded earlier. A cursor saved on it would skip their events.
    pub server: ServerId,
}

impl Lease {
    pub async fn take(db: &mut PgConnection, server: ServerId) -> Result<Self> {
        let id = Uuid::new_v4();
        sqlx::query("insert into feedgate.leases (id) values ($1)").bind(id).execute(db).await?;
        Ok(Self { id, round: 0, server })
    }

    /// Returns how many webhooks this node ought to hold, or `None` if the lease is gone.
    /// `held` is `None` for a node that is shutting down.
    pub async fn renew(self, db: &mut PgConnection, held: Option<usize>) -> Result<Option<usize>> {
        let statement = "update feedgate.leases set renewed_at = now(), round = $2, held = $3
                         where id = $1 and round < $2";
        let renew = sqlx::query(statement)
            .bind(self.id)
            .bind(self.round)
            .bind(held.map(|held| held as i32));
        if renew.execute(&mut *db).await?.rows_affected() == 0 {
            return Ok(None);
        }
        let delete_expired = sqlx::query(
            "delete from feedgate.leases where renewed_at < now() - $1 * interval '1 second'",
        );
        delete_expired.bind(TERM.as_secs_f64()).execute(&mut *db).await?;
        let share = sqlx::query_scalar(include_str!("sql/share.sql"))
            .bind(UNRESPONSIVE_AFTER.as_secs_f64());
        let share: i64 = share.fetch_one(db).await?;
        Ok(Some(share as usize))
    }

    /// Takes up to `count` webhooks that no one holds.
    pub async fn claim(self, db: &mut PgConnection, count: usize) -> Result<Vec<Uuid>> {
        let claim = sqlx::query_scalar(include_str!("sql/claim.sql"))
            .bind(self.id)
            .bind(self.round)
            .bind(count as i64);
        Ok(claim.fetch_all(db).await?)
    }

    /// Loads the webhooks that this lease holds. With `ids`, it loads only those among them.
    pub async fn load(self, db: &mut PgConnection, ids: Option<&[Uuid]>) -> Result<Vec<Webhook>> {
        let query = match ids {
            None => sqlx::query_as(select_webhooks!("where c.lease_id = $1")).bind(self.id),
            Some([]) => return Ok(Vec::new()),
            Some(ids) => {
                sqlx::query_as(select_webhooks!("where c.lease_id = $1 and w.id = any($2)"))
                    .bind(self.id)
                    .bind(ids)
            }
        };
        let mut transaction = db::begin_with_custom_plans(db).await?;
        let webhooks = query.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(webhooks)
    }

    pub async fn release(self, db: &mut PgConnection, ids: &[Uuid]) -> Result<()> {
        sqlx::query(include_str!("sql/release.sql"))
            .bind(self.id)
            .bind(self.round)
            .bind(ids)
            .execute(db)
            .await?;
        Ok(())
    }

    pub async fn end(self, db: &mut PgConnection) -> Result<()> {
        sqlx::query("delete from feedgate.leases where id = $1").bind(self.id).execute(db).await?;
        Ok(())
    }
}
