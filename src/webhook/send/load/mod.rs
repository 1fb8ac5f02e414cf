//! A worker's reads and changes of its webhook's rows, other than recording.

mod jobs;
mod resend;

use std::time::Duration;

use uuid::Uuid;

use super::context::SenderContext;
use super::worker_state::{Load, Loaded};
use crate::infra::budget::Reservation;
use crate::infra::db::{self, OutageLog};
use crate::infra::error::Result;
use crate::webhook::{OrderKey, Webhook};

const TIMEOUT: Duration = Duration::from_secs(10);
const RESCHEDULE_ROWS: i64 = 1000;

static OUTAGES: OutageLog = OutageLog::new("loading webhook retries");

/// `memory` is enough for one job. More are loaded only if there is memory to spare.
pub(super) async fn load(
    context: &SenderContext,
    webhook: &Webhook,
    request: Load,
    memory: Reservation,
) -> Result<Loaded> {
    let load = async {
        // The rows must show the outcome of every attempt that has finished.
        context.recorder.flush().await?;
        match request {
            Load::Retries(wanted) => jobs::retries(context, webhook, wanted, memory).await,
            Load::Queued { keys } => jobs::queued(context, webhook, keys, memory).await,
            Load::Bulk { in_flight, may_resend } => {
                let (jobs, had_rows) = jobs::bulk(context, webhook, &in_flight, memory).await?;
                let has_more =
                    had_rows || (may_resend && resend::queue_next_page(context, webhook).await?);
                Ok(Loaded::Bulk { jobs, has_more })
            }
            Load::StuckKeys => stuck_keys(context, webhook).await,
            Load::Reschedule { after } => reschedule(context, webhook, after).await,
        }
    };
    OUTAGES.note(db::within(TIMEOUT, load).await)
}

async fn stuck_keys(context: &SenderContext, webhook: &Webhook) -> Result<Loaded> {
    let db = &mut *context.pool.acquire_for(webhook.owner()).await?;
    let select = sqlx::query_as(include_str!("sql/stuck_keys.sql")).bind(webhook.id);
    Ok(Loaded::StuckKeys(select.fetch_all(db).await?))
}

/// Applies the webhook's retry policy and order to the next of its unsettled deliveries.
async fn reschedule(context: &SenderContext, webhook: &Webhook, after: Uuid) -> Result<Loaded> {
    let db = &mut *context.pool.acquire_for(webhook.owner()).await?;
    let mut transaction = db::begin_with_custom_plans(db).await?;
    let (last, dead_letters): (Option<Uuid>, i64) =
        sqlx::query_as(include_str!("sql/reschedule.sql"))
            .bind(webhook.id)
            .bind(after)
            .bind(RESCHEDULE_ROWS)
            .bind(&webhook.retry_schedule)
            .bind(webhook.order_by != OrderKey::None)
            .fetch_one(&mut *transaction)
            .await?;
    transaction.commit().await?;
    Ok(Loaded::Rescheduled { last, dead_letters: dead_letters as u32 })
}
