//! Listing a caller's deliveries.

use std::collections::HashMap;

use sqlx::PgConnection;
use uuid::Uuid;

use super::webhooks::Webhooks;
use crate::event::EventId;
use crate::infra::db;
use crate::infra::error::Result;
use crate::replay::PageSize;
use crate::webhook::Webhook;
use crate::webhook::delivery::{Delivery, Status, id_range};

#[derive(Debug, Clone, Copy)]
pub enum DeliveryStart {
    Newest,
    /// Older than this delivery.
    After(EventId),
    /// The page just before this delivery: newer ones.
    Before(EventId),
}

pub struct DeliveryQuery {
    pub webhook_id: Option<Uuid>,
    pub event_id: Option<EventId>,
    pub status: Option<Status>,
    pub start: DeliveryStart,
    pub limit: PageSize,
}

/// Newest first.
pub struct DeliveryList {
    pub deliveries: Vec<Delivery>,
    /// Whether there are more deliveries beyond this page: newer ones for `Before`, and otherwise older
    /// ones.
    pub has_more: bool,
}

/// Dead letters are counted up to this number.
const MAX_COUNTED: i64 = 10_000;

impl Webhooks<'_> {
    pub async fn dead_letter_count(self, webhook: &Webhook) -> Result<i64> {
        let count = sqlx::query_scalar(
            "select count(*) from (
               select from feedgate.deliveries where webhook_id = $1 and status = 'exhausted' limit $2) counted",
        );
        let count = count.bind(webhook.id).bind(MAX_COUNTED);
        Ok(count.fetch_one(&mut *self.session.connection().await?).await?)
    }

    pub async fn deliveries(self, query: DeliveryQuery) -> Result<DeliveryList> {
        let client = self.require_read_access()?;
        if let Some(id) = query.webhook_id {
            self.get(id).await?;
        }
        let (low, high) = query.event_id.map_or((EventId::MIN, EventId::MAX), id_range);
        let (low, high) = match query.start {
            DeliveryStart::Newest => (low, high),
            DeliveryStart::After(id) => (low, high.min(id)),
            DeliveryStart::Before(id) => (low.max(id), high),
        };
        let is_backwards = matches!(query.start, DeliveryStart::Before(_));
        let mut connection = self.session.connection().await?;
        let mut transaction = db::begin_with_custom_plans(&mut connection).await?;
        let mut deliveries: Vec<Delivery> = sqlx::query_as(include_str!("sql/deliveries.sql"))
            .bind(client.id)
            .bind(query.webhook_id)
            .bind(query.event_id)
            .bind(query.status)
            .bind(low)
            .bind(high)
            .bind(is_backwards)
            .bind(query.limit.get() as i64 + 1)
            .fetch_all(&mut *transaction)
            .await?;
        transaction.commit().await?;
        drop(connection);
        self.budget.reserve_loaded(deliveries.iter().map(Delivery::memory_bytes).sum()).await?;
        let has_more = deliveries.len() > query.limit.get();
        deliveries.truncate(query.limit.get());
        if is_backwards {
            deliveries.reverse();
        }
        Ok(DeliveryList { deliveries, has_more })
    }
}

/// For the operator: how many dead letters each webhook has, for those that have any.
pub async fn count_dead_letters(db: &mut PgConnection) -> Result<HashMap<Uuid, i64>> {
    let statement = "select webhook_id, count(*) from feedgate.deliveries
                     where status = 'exhausted' and webhook_id in (select id from feedgate.webhooks) group by 1";
    Ok(sqlx::query_as(statement).fetch_all(db).await?.into_iter().collect())
}
