//! Attempts that a caller asks for: pings and redeliveries. They are queued as rows. The node that holds
//! the webhook makes them in turn with its other attempts, even while the webhook is paused.

use chrono::{DateTime, TimeDelta, Utc};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use uuid::Uuid;

use super::webhooks::Webhooks;
use crate::event::EventId;
use crate::infra::db;
use crate::infra::error::{Error, Result};
use crate::publish::EventInput;
use crate::webhook::Webhook;
use crate::webhook::delivery::Delivery;

/// A redelivery stays PENDING this long before its attempt, so that a burst of calls for the same delivery
/// sends only one request.
const REDELIVERY_DELAY: TimeDelta = TimeDelta::milliseconds(250);
/// How many dead letters one statement queues.
const REDELIVERY_BATCH: i64 = 2000;

impl Webhooks<'_> {
    pub async fn ping(self, id: Uuid) -> Result<Delivery> {
        self.get_for_sending(id).await?;
        let input = EventInput {
            event: "ping".into(),
            category: Some("ping".into()),
            ..EventInput::default()
        };
        let draft = input
            .draft(&self.caller.organization)
            .map_err(|cause| Error::invalid("ping", cause))?;
        let ping = draft.with_id(EventId::from(Uuid::now_v7()));
        let queue = sqlx::query_as(include_str!("sql/ping.sql"))
            .bind(id)
            .bind(ping.id)
            .bind(&ping.envelope);
        self.queue(queue.bind(Utc::now())).await?.ok_or(Error::NotFound("webhook"))
    }

    pub async fn replay_delivery(self, id: Uuid) -> Result<Delivery> {
        let client = self.require_write_access()?;
        let owner = sqlx::query_scalar(
            "select w.id from feedgate.deliveries d join feedgate.webhooks w on w.id = d.webhook_id
             where d.id = $1 and w.client_id = $2",
        );
        let owner = owner
            .bind(id)
            .bind(client.id)
            .fetch_optional(&mut *self.session.connection().await?)
            .await?;
        let webhook = self.get_for_sending(owner.ok_or(Error::NotFound("delivery"))?).await?;
        let queue = sqlx::query_as(include_str!("sql/replay_delivery.sql"))
            .bind(webhook.id)
            .bind(redelivery_time());
        self.queue(queue.bind(id)).await?.ok_or_else(|| {
            Error::Conflict("Only a failed or exhausted delivery can be replayed.".into())
        })
    }

    /// Returns how many were queued.
    pub async fn replay_dead_letters(self, webhook_id: Uuid) -> Result<u64> {
        self.get_for_sending(webhook_id).await?;
        let due_at = redelivery_time();
        let mut after = Uuid::nil();
        let mut queued = 0;
        loop {
            let queue = sqlx::query_scalar(include_str!("sql/replay_dead_letters.sql"))
                .bind(webhook_id)
                .bind(due_at)
                .bind(after)
                .bind(REDELIVERY_BATCH);
            let mut connection = self.session.connection().await?;
            let mut transaction = db::begin_with_custom_plans(&mut connection).await?;
            let ids: Vec<Uuid> = queue.fetch_all(&mut *transaction).await?;
            transaction.commit().await?;
            queued += ids.len() as u64;
            match ids.iter().max() {
                Some(last) => after = *last,
                None => return Ok(queued),
            }
        }
    }

    async fn queue(
        self,
        statement: QueryAs<'_, Postgres, Delivery, PgArguments>,
    ) -> Result<Option<Delivery>> {
        let mut connection = self.session.connection().await?;
        let mut transaction = db::begin(&mut connection).await?;
        let queued = statement.fetch_optional(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(queued)
    }

    async fn get_for_sending(self, id: Uuid) -> Result<Webhook> {
        self.require_write_access()?;
        let webhook = self.get(id).await?;
        if webhook.url.is_empty() {
            return Err(Error::Conflict("This webhook has no URL to send to.".into()));
        }
        Ok(webhook)
    }
}

fn redelivery_time() -> DateTime<Utc> {
    Utc::now() + REDELIVERY_DELAY
}
