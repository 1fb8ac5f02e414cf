//! Turns a webhook's waiting deliveries into jobs.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::event::EventId;
use crate::infra::budget::Reservation;
use crate::infra::db::{Pooled, ServerId};
use crate::infra::error::Result;
use crate::log;
use crate::webhook::Webhook;
use crate::webhook::order_key::BULK_QUEUE;
use crate::webhook::send::context::SenderContext;
use crate::webhook::send::job::{Content, Job, JobDetails, Origin};
use crate::webhook::send::worker_state::{Loaded, WantedRetries};

const BATCH: usize = 32;
/// The oldest events are looked for among this many retries that are due first.
const OLDEST_AMONG: i64 = 2000;

#[derive(sqlx::FromRow)]
struct Row {
    id: Uuid,
    event_id: EventId,
    event_type: String,
    attempt_count: i32,
    excused_attempts: i32,
    last_chance: bool,
    queue_key: Option<i64>,
    ping_envelope: Option<String>,
    next_attempt_at: Option<DateTime<Utc>>,
}

impl Row {
    fn origin(&self) -> Origin {
        match self {
            Self { queue_key: Some(BULK_QUEUE), .. } => Origin::Bulk,
            Self { ping_envelope: Some(_), attempt_count: 0, .. } => Origin::Ping,
            _ => Origin::Row,
        }
    }
}

/// A connection, and the memory for one batch of jobs.
struct Loader {
    db: Pooled,
    server: ServerId,
    webhook_id: Uuid,
    memory: Reservation,
}

/// Loads the pings, redeliveries and retries that are due.
pub(super) async fn retries(
    context: &SenderContext,
    webhook: &Webhook,
    wanted: WantedRetries,
    memory: Reservation,
) -> Result<Loaded> {
    let most = if wanted.is_for_probe { 1 } else { BATCH };
    let mut loader = Loader::new(context, webhook, memory, most).await?;
    let batch = loader.batch();
    let now = Utc::now();
    let mut rows: Vec<Row> = sqlx::query_as(include_str!("sql/due.sql"))
        .bind(webhook.id)
        .bind(wanted.in_flight)
        .bind(wanted.is_active)
        .bind(batch as i64 + 1)
        .bind(if wanted.is_oldest_first { OLDEST_AMONG } else { BATCH as i64 + 1 })
        .bind(wanted.is_oldest_first.then_some(now))
        .fetch_all(&mut *loader.db)
        .await?;
    let is_due = |row: &&Row| row.origin() == Origin::Ping || row.next_attempt_at <= Some(now);
    let due = rows.iter().take(batch).take_while(is_due).count();
    let next_at = rows.get(due).and_then(|row| row.next_attempt_at);
    let has_ping = rows.get(due).is_some_and(|row| row.origin() == Origin::Ping);
    rows.truncate(due);
    Ok(Loaded::Retries { due: loader.into_jobs(rows).await?, next_at, has_ping })
}

/// Loads the first events in the queues of some of these order keys.
pub(super) async fn queued(
    context: &SenderContext,
    webhook: &Webhook,
    mut keys: Vec<i64>,
    memory: Reservation,
) -> Result<Loaded> {
    let mut loader = Loader::new(context, webhook, memory, BATCH).await?;
    keys.truncate(loader.batch());
    let rows = loader.first_in_queues(&keys, loader.batch() / keys.len(), &[]).await?;

    let mut blocked = Vec::new();
    let mut emptied = keys;
    let mut unblocked_rows = Vec::new();
    for row in rows {
        let key = row.queue_key.expect("it was selected by its key");
        emptied.retain(|other| *other != key);
        // A delivery that has a time of its own is loaded as a retry, and the rest of its queue waits for it.
        if row.next_attempt_at.is_some() {
            blocked.push(key);
        } else if !blocked.contains(&key) {
            unblocked_rows.push(row);
        }
    }
    Ok(Loaded::Queued { jobs: loader.into_jobs(unblocked_rows).await?, blocked, emptied })
}

/// Also returns whether the queue had any rows, which it may have had for events that are gone.
pub(super) async fn bulk(
    context: &SenderContext,
    webhook: &Webhook,
    in_flight: &[Uuid],
    memory: Reservation,
) -> Result<(VecDeque<Job>, bool)> {
    let mut loader = Loader::new(context, webhook, memory, BATCH).await?;
    let rows = loader.first_in_queues(&[BULK_QUEUE], loader.batch(), in_flight).await?;
    let had_rows = !rows.is_empty();
    Ok((loader.into_jobs(rows).await?, had_rows))
}

impl Loader {
    async fn new(
        context: &SenderContext,
        webhook: &Webhook,
        mut memory: Reservation,
        most_jobs: usize,
    ) -> Result<Self> {
        let server = context.pool.database().server();
        let db = context.pool.acquire_for(memory.owner()).await?;
        let spare_jobs = memory.budget().spare(memory.owner()) / Job::MOST_MEMORY;
        memory.try_resize(most_jobs.min(1 + spare_jobs / 2) * Job::MOST_MEMORY);
        Ok(Self { db, server, webhook_id: webhook.id, memory })
    }

    fn batch(&self) -> usize {
        self.memory.amount() / Job::MOST_MEMORY
    }

    async fn first_in_queues(
        &mut self,
        keys: &[i64],
        each: usize,
        except: &[Uuid],
    ) -> Result<Vec<Row>> {
        let select = sqlx::query_as(include_str!("sql/first_in_queues.sql"))
            .bind(self.webhook_id)
            .bind(keys)
            .bind(each as i64)
            .bind(except);
        Ok(select.fetch_all(&mut *self.db).await?)
    }

    /// Fetches the rows' events, and deletes the rows whose events are gone.
    async fn into_jobs(mut self, rows: Vec<Row>) -> Result<VecDeque<Job>> {
        let db: &mut PgConnection = &mut self.db;
        let event_ids = Vec::from_iter(rows.iter().map(|row| row.event_id));
        let events = log::events_by_id(db, self.server, &event_ids).await?;
        let mut jobs = VecDeque::new();
        for row in rows {
            let origin = row.origin();
            let event = events.iter().find(|event| event.id == row.event_id);
            let content = match (row.ping_envelope, event) {
                (Some(envelope), _) => Content::Ping { envelope },
                (None, Some(event)) => Content::Event(event.clone()),
                (None, None) => {
                    let delete = sqlx::query("delete from feedgate.deliveries where id = $1");
                    delete.bind(row.id).execute(&mut *db).await?;
                    continue;
                }
            };
            let details = JobDetails {
                delivery_id: row.id,
                event_id: row.event_id,
                event_type: row.event_type.into(),
                origin,
                number: row.attempt_count + 1,
                excused_attempts: row.excused_attempts,
                is_last_chance: row.last_chance,
                order_key: row.queue_key.filter(|key| *key != BULK_QUEUE),
                is_notice: event.is_some_and(|event| event.route.is_notice()),
            };
            let memory = self.memory.split_off(Job::memory_for(content.envelope().len()));
            jobs.push_back(Job { details, content, _memory: memory });
        }
        Ok(jobs)
    }
}
