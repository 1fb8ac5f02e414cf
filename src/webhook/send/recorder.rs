//! Commits the workers' outcomes and cursors, together and in batches.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::lease::Lease;
use crate::event::EventId;
use crate::infra::db::{self, Database, Dedicated, OutageLog, ServerId};
use crate::infra::error::{Error, Result};
use crate::webhook::delivery::{Attempt, Status};

/// How long an outcome waits for others to share its commit. If the node dies meanwhile, the attempt is
/// made again.
const BATCH_WAIT: Duration = Duration::from_millis(40);
/// Workers start no more attempts while this many records are waiting to be written.
const MAX_UNWRITTEN: usize = 10_000;

/// How far a webhook has come, and how its endpoint has been doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct WebhookProgress {
    pub cursor: EventId,
    pub last_success_at: Option<DateTime<Utc>>,
    pub failing_since: Option<DateTime<Utc>>,
    pub missed_events_before: Option<DateTime<Utc>>,
}

/// One attempt, and the status of its delivery afterwards.
pub(super) struct Record {
    pub delivery_id: Uuid,
    pub webhook_id: Uuid,
    pub event_id: EventId,
    pub event_type: compact_str::CompactString,
    pub status: Status,
    pub next_attempt_at: Option<DateTime<Utc>>,
    /// `None` while the first attempt is still in flight.
    pub attempt: Option<Attempt>,
}

impl Record {
    fn attempt_count(&self) -> i32 {
        self.attempt.as_ref().map_or(0, |attempt| attempt.number)
    }
}

/// Pauses a webhook, unless it has been changed since `version`.
pub(super) struct Pause {
    pub webhook_id: Uuid,
    pub version: i32,
    pub reason: &'static str,
}

#[derive(Default)]
struct Batch {
    lease: Uuid,
    server: ServerId,
    progress: BTreeMap<Uuid, WebhookProgress>,
    records: BTreeMap<Uuid, Record>,
    pauses: Vec<Pause>,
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

    /// Notes a webhook's progress, and the attempt that has just changed it. They commit together.
    pub fn note(&self, webhook_id: Uuid, progress: WebhookProgress, record: Option<Record>) {
        let mut batch = self.batch.lock();
        batch.progress.insert(webhook_id, progress);
        if let Some(record) = record {
            let id = record.delivery_id;
            // If a delivery is recorded twice in one batch, the higher attempt number wins. For example, a
            // first attempt that is repeated after a takeover must not replace a retry.
            if batch
                .records
                .get(&id)
                .is_none_or(|held| held.attempt_count() < record.attempt_count())
            {
                batch.records.insert(id, record);
            }
        }
        self.has_work.notify_one();
    }

    pub fn pause(&self, pause: Pause) {
        self.batch.lock().pauses.push(pause);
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
            while !(batch.progress.is_empty() && batch.pauses.is_empty())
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

async fn write(db: &mut PgConnection, batch: &Batch) -> Result<()> {
    for Pause { webhook_id, version, reason } in &batch.pauses {
        let statement =
            "update feedgate.webhooks set active = false, paused_reason = $3, version = version + 1
                         where id = $1 and version = $2";
        sqlx::query(statement)
            .bind(webhook_id)
            .bind(version)
            .bind(reason)
            .execute(&mut *db)
            .await?;
    }
    let progress = || batch.progress.values();
    let records = || batch.records.values();
    let encode = |record: &Record| {
        serde_json::to_string(record.attempt.as_slice()).expect("plain data serializes")
    };
    sqlx::query(include_str!("sql/record_attempts.sql"))
        .bind(batch.lease)
        .bind(Vec::from_iter(batch.progress.keys().copied()))
        .bind(Vec::from_iter(progress().map(|it| it.cursor)))
        .bind(Vec::from_iter(progress().map(|it| it.last_success_at)))
        .bind(Vec::from_iter(progress().map(|it| it.failing_since)))
        .bind(Vec::from_iter(progress().map(|it| it.missed_events_before)))
        .bind(Vec::from_iter(batch.records.keys().copied()))
        .bind(Vec::from_iter(records().map(|it| it.webhook_id)))
        .bind(Vec::from_iter(records().map(|it| it.event_id)))
        .bind(Vec::from_iter(records().map(|it| it.event_type.as_str())))
        .bind(Vec::from_iter(records().map(|it| it.status.as_str())))
        .bind(Vec::from_iter(records().map(Record::attempt_count)))
        .bind(Vec::from_iter(records().map(|it| it.next_attempt_at)))
        .bind(Vec::from_iter(records().map(encode)))
        .bind(batch.server)
        .execute(db)
        .await?;
    Ok(())
}
