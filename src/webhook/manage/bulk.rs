//! Calls that concern many deliveries of one webhook. The node that holds the webhook sends what they queue
//! at a steady pace, and only while no other event is waiting.

use uuid::Uuid;

use super::webhooks::Webhooks;
use crate::event::EventId;
use crate::infra::db;
use crate::infra::error::{Error, Result};
use crate::limits;
use crate::replay::Period;

/// How many dead letters one statement changes.
const BATCH_ROWS: i64 = 2000;

impl Webhooks<'_> {
    /// Returns how many were queued.
    pub async fn replay_dead_letters(self, webhook_id: Uuid) -> Result<u64> {
        self.get_for_sending(webhook_id).await?;
        self.change_dead_letters(webhook_id, include_str!("sql/replay_dead_letters.sql")).await
    }

    /// Returns how many there were.
    pub async fn dismiss_dead_letters(self, webhook_id: Uuid) -> Result<u64> {
        self.require_write_access()?;
        self.get(webhook_id).await?;
        self.change_dead_letters(webhook_id, include_str!("sql/dismiss_dead_letters.sql")).await
    }

    async fn change_dead_letters(self, webhook_id: Uuid, statement: &'static str) -> Result<u64> {
        let mut after = Uuid::nil();
        let mut changed = 0;
        loop {
            let change =
                sqlx::query_scalar(statement).bind(webhook_id).bind(after).bind(BATCH_ROWS);
            let mut connection = self.session.connection().await?;
            let mut transaction = db::begin_with_custom_plans(&mut connection).await?;
            let ids: Vec<Uuid> = change.fetch_all(&mut *transaction).await?;
            transaction.commit().await?;
            changed += ids.len() as u64;
            match ids.iter().max() {
                Some(last) => after = *last,
                None => return Ok(changed),
            }
        }
    }

    /// Stores only the period. The webhook's worker finds its events, a page at a time.
    pub async fn resend_events(self, webhook_id: Uuid, from: &str, to: Option<&str>) -> Result<()> {
        self.get_for_sending(webhook_id).await?;
        let period = Period::parse(Some(from), to)?;
        let after_head = EventId::from_tick(self.status.sync().await?.head.tick() + 1, 0);

        let mut connection = self.session.connection().await?;
        let mut transaction = db::begin(&mut connection).await?;
        let store = sqlx::query(include_str!("sql/resend.sql"))
            .bind(webhook_id)
            .bind(period.after)
            .bind(period.before.min(after_head));
        if store.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Error::NotFound("webhook"));
        }
        let count =
            sqlx::query_scalar("select count(*) from feedgate.resends where webhook_id = $1");
        let waiting: i64 = count.bind(webhook_id).fetch_one(&mut *transaction).await?;
        limits::RESENDS.check("webhookId", waiting as usize)?;
        Ok(transaction.commit().await?)
    }
}
