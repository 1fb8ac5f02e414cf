//! Commits the workers' outcomes and cursors, together and in batches.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{SecondsFormat, Utc};
use parking_lot::Mutex;
use serde_json::json;
use sqlx::PgConnection;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::lease::Lease;
use super::record::{Changes, Pause, Record, WebhookNotice, WebhookProgress};
use crate::infra::db::{self, Database, Dedicated, OutageLog, ServerId};
use crate::infra::error::{Error, Result};
use crate::publish::Notice;
use crate::webhook::Webhook;
use crate::webhook::sender_state::SenderState;

/// How long an outcome waits for others to share its commit. If the node dies meanwhile, the attempt is
/// made again.
const BATCH_WAIT: Duration = Duration::from_millis(40);
/// Workers start no more attempts while this many records are waiting to be written.
const MAX_UNWRITTEN: usize = 10_000;

#[derive(Default)]
struct Batch {
    lease: Uuid,
    server: ServerId,
    progress: BTreeMap<Uuid, WebhookProgress>,
    /// By delivery id, each with its webhook's id.
    records: BTreeMap<Uuid, (Uuid, Record)>,
    excused_failures: Vec<Uuid>,
    /// The next two are by webhook id.
    pauses: BTreeMap<Uuid, (Pause, Notice)>,
    notices: Vec<(Uuid, Notice)>,
    flushes: Vec<oneshot::Sender<()>>,
}

#[derive(Default)]
pub(super) struct Recorder {
    batch: Mutex<Batch>,
    has_work: Notify,
    flush_requested: Notify,
}

impl Recorder {
    /// Forgets what was done under an earlier lease: it could no longer be written.
    pub fn restart(&self, lease: Lease) {
        *self.batch.lock() = Batch { lease: lease.id, server: lease.server, ..Batch::default() };
    }

    pub fn is_full(&self) -> bool {
        self.batch.lock().records.len() >= MAX_UNWRITTEN
    }

    /// Events are put into queues only below this, which leaves room for other webhooks' attempts.
    pub fn is_half_full(&self) -> bool {
        self.batch.lock().records.len() >= MAX_UNWRITTEN / 2
    }

    /// Notes a webhook's progress, and the changes that have led to it. They commit together.
    pub fn note(&self, webhook: &Webhook, progress: WebhookProgress, changes: Changes) {
        let mut batch = self.batch.lock();
        batch.progress.insert(webhook.id, progress);
        for record in changes.records {
            let id = record.delivery.delivery_id;
            // If a delivery is recorded twice in one batch, the higher attempt number wins. For example, a
            // first attempt that is repeated after a takeover must not replace a retry.
            let held = batch.records.get(&id);
            if held.is_none_or(|(_, held)| held.attempt_count() <= record.attempt_count()) {
                batch.records.insert(id, (webhook.id, record));
            }
        }
        batch.excused_failures.extend(changes.excused_failures);
        for notice in changes.notices {
            batch.notices.push((webhook.id, as_event(webhook, notice)));
        }
        if let Some(pause) = changes.pause {
            let notice = as_event(webhook, WebhookNotice::Paused { reason: pause.reason });
            batch.pauses.insert(webhook.id, (pause, notice));
        }
        self.has_work.notify_one();
    }

    /// Waits until all that has been noted is committed.
    pub async fn flush(&self) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.batch.lock().flushes.push(reply);
        self.has_work.notify_one();
        self.flush_requested.notify_one();
        let written = async {
            answer.await.map_err(|_| Error::Unavailable("Attempts could not be recorded."))
        };
        db::within(Duration::from_secs(2), written).await
    }

    pub async fn run(&self, database: &Database) {
        let mut connection = Dedicated::new(database, Duration::from_secs(10));
        connection.reserve().await;
        let outages = OutageLog::new("recording webhook attempts");
        loop {
            self.has_work.notified().await;
            let _ = timeout(BATCH_WAIT, self.flush_requested.notified()).await;
            let mut batch = {
                let mut pending = self.batch.lock();
                let empty =
                    Batch { lease: pending.lease, server: pending.server, ..Batch::default() };
                std::mem::replace(&mut *pending, empty)
            };
            // Writing a batch twice changes nothing, so an unknown outcome is simply tried again.
            while !batch.progress.is_empty()
                && batch.lease == self.batch.lock().lease
                && outages
                    .note(connection.read_committed(async |db| write(db, &batch).await).await)
                    .is_err()
            {
                sleep(Duration::from_millis(250)).await;
            }
            for reply in batch.flushes.drain(..) {
                let _ = reply.send(());
            }
        }
    }
}

/// A notice holds no payload, and not the URL, which may hold a secret.
fn as_event(webhook: &Webhook, notice: WebhookNotice) -> Notice {
    let (name, level, mut data) = match notice {
        WebhookNotice::Held { until } => {
            let until = until.to_rfc3339_opts(SecondsFormat::Millis, true);
            ("webhook.held", "WARNING", json!({"heldUntil": until}))
        }
        WebhookNotice::Recovered => ("webhook.recovered", "INFO", json!({})),
        WebhookNotice::Paused { reason } => ("webhook.paused", "ERROR", json!({"reason": reason})),
        WebhookNotice::Exhausted { dead_letters } => {
            ("webhook.exhausted", "ERROR", json!({"deadLetters": dead_letters}))
        }
    };
    data["webhookId"] = json!(webhook.id);
    data["clientId"] = json!(webhook.client_id);
    Notice::new(webhook.client_id, name, level, data)
}

/// The locks are taken in one order: webhooks, then cursors, then deliveries.
async fn write(db: &mut PgConnection, batch: &Batch) -> Result<()> {
    if batch.pauses.is_empty() && batch.notices.is_empty() && batch.excused_failures.is_empty() {
        return write_progress(db, batch).await;
    }
    let mut transaction = db::begin(db).await?;
    let mut notices = Vec::from_iter(batch.notices.iter().map(|(id, notice)| (*id, notice)));
    for (webhook_id, (pause, notice)) in &batch.pauses {
        let update = sqlx::query(include_str!("sql/pause.sql"))
            .bind(webhook_id)
            .bind(pause.version)
            .bind(pause.reason);
        if update.execute(&mut *transaction).await?.rows_affected() > 0 && pause.is_announced {
            notices.push((*webhook_id, notice));
        }
    }
    write_progress(&mut transaction, batch).await?;
    sqlx::query(include_str!("sql/excuse_failures.sql"))
        .bind(batch.lease)
        .bind(&batch.excused_failures)
        .bind(Utc::now())
        .execute(&mut *transaction)
        .await?;
    sqlx::query(include_str!("sql/publish_notices.sql"))
        .bind(batch.lease)
        .bind(Vec::from_iter(notices.iter().map(|(webhook_id, _)| *webhook_id)))
        .bind(Vec::from_iter(notices.iter().map(|(_, notice)| notice.to_outbox_row())))
        .execute(&mut *transaction)
        .await?;
    Ok(transaction.commit().await?)
}

async fn write_progress(db: &mut PgConnection, batch: &Batch) -> Result<()> {
    let progress = || batch.progress.values();
    let records = || batch.records.values().map(|(_, record)| record);
    let deliveries = || records().map(|record| &record.delivery);
    let encode_state = |progress: &WebhookProgress| {
        let state = &progress.sender_state;
        (*state != SenderState::default()).then(|| json!(state).to_string())
    };
    let encode_attempt = |record: &Record| {
        serde_json::to_string(record.attempt.as_slice()).expect("plain data serializes")
    };
    sqlx::query(include_str!("sql/record_progress.sql"))
        .bind(batch.lease)
        .bind(Vec::from_iter(batch.progress.keys().copied()))
        .bind(Vec::from_iter(progress().map(|it| it.cursor)))
        .bind(Vec::from_iter(progress().map(|it| it.last_success_at)))
        .bind(Vec::from_iter(progress().map(|it| it.failing_since)))
        .bind(Vec::from_iter(progress().map(|it| it.missed_events_before)))
        .bind(Vec::from_iter(progress().map(encode_state)))
        .bind(Vec::from_iter(batch.records.keys().copied()))
        .bind(Vec::from_iter(batch.records.values().map(|(webhook_id, _)| *webhook_id)))
        .bind(Vec::from_iter(deliveries().map(|it| it.event_id)))
        .bind(Vec::from_iter(deliveries().map(|it| it.event_type.as_str())))
        .bind(Vec::from_iter(records().map(|it| it.status.as_str())))
        .bind(Vec::from_iter(records().map(Record::attempt_count)))
        .bind(Vec::from_iter(deliveries().map(|it| it.excused_attempts)))
        .bind(Vec::from_iter(deliveries().map(|it| it.is_last_chance)))
        .bind(Vec::from_iter(deliveries().map(|it| it.order_key)))
        .bind(Vec::from_iter(records().map(|it| it.next_attempt_at)))
        .bind(Vec::from_iter(records().map(encode_attempt)))
        .bind(batch.server)
        .execute(db)
        .await?;
    Ok(())
}
