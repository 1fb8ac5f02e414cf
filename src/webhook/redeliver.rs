//! Attempts that a caller asks for: pings and replays. They are queued as rows, and the node that
//! holds the webhook makes them in turn with the rest, also while the webhook is paused.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::delivery::Delivery;
use super::{Webhook, Webhooks};
use crate::error::{Error, Result};
use crate::event::EventId;
use crate::publish::EventInput;

/// A replay stays PENDING this long before its attempt, so that a burst of them comes to one request.
const REPLAY_DELAY: TimeDelta = TimeDelta::milliseconds(250);

impl Webhooks<'_> {
    pub async fn ping(self, id: Uuid) -> Result<Delivery> {
        self.reachable(id).await?;
        let input = EventInput {
            event: "ping".into(),
            category: Some("ping".into()),
            ..EventInput::default()
        };
        let draft =
            input.draft(&self.caller.organization).map_err(|flaw| Error::invalid("ping", flaw))?;
        let ping = draft.seal(EventId::from(Uuid::now_v7()));
        let queue = sqlx::query_as(include_str!("sql/ping.sql"))
            .bind(id)
            .bind(ping.id)
            .bind(&ping.envelope);
        let queued =
            queue.bind(Utc::now()).fetch_optional(&mut *self.session.connection().await?).await?;
        queued.ok_or(Error::NotFound("webhook"))
    }

    pub async fn replay_delivery(self, id: Uuid) -> Result<Delivery> {
        let client = self.editor()?;
        let owner = sqlx::query_scalar(
            "select w.id from feedgate.deliveries d join feedgate.webhooks w on w.id = d.webhook_id
             where d.id = $1 and w.client_id = $2",
        );
        let owner = owner
            .bind(id)
            .bind(client.id)
            .fetch_optional(&mut *self.session.connection().await?)
            .await?;
        let webhook = self.reachable(owner.ok_or(Error::NotFound("delivery"))?).await?;
        let queue = sqlx::query_as(include_str!("sql/replay_delivery.sql"))
            .bind(webhook.id)
            .bind(replay_time());
        let queued = queue.bind(id).fetch_optional(&mut *self.session.connection().await?).await?;
        queued.ok_or_else(|| {
            Error::Conflict("Only a failed or exhausted delivery can be replayed.".into())
        })
    }

    /// Returns how many were queued.
    pub async fn replay_dead_letters(self, webhook_id: Uuid) -> Result<u64> {
        self.reachable(webhook_id).await?;
        let queue = sqlx::query(include_str!("sql/replay_dead_letters.sql"))
            .bind(webhook_id)
            .bind(replay_time());
        Ok(queue.execute(&mut *self.session.connection().await?).await?.rows_affected())
    }

    async fn reachable(self, id: Uuid) -> Result<Webhook> {
        self.editor()?;
        let webhook = self.get(id).await?;
        if webhook.url.is_empty() {
            return Err(Error::Conflict("This webhook has no URL to send to.".into()));
        }
        Ok(webhook)
    }
}

fn replay_time() -> DateTime<Utc> {
    Utc::now() + REPLAY_DELAY
}
