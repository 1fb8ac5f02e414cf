//! Loads a webhook's retries, redeliveries and pings that are due.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::context::SenderContext;
use super::job::{Content, Job};
use super::retries::Retries;
use crate::event::EventId;
use crate::infra::budget::Reservation;
use crate::infra::db::{self, OutageLog, ServerId};
use crate::infra::error::Result;
use crate::log;

const BATCH: usize = 32;
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: TimeDelta = TimeDelta::milliseconds(500);

static OUTAGES: OutageLog = OutageLog::new("loading webhook retries");

#[derive(sqlx::FromRow)]
struct Row {
    id: Uuid,
    event_id: EventId,
    attempt_count: i32,
    last_chance: bool,
    ping_envelope: Option<String>,
    next_attempt_at: DateTime<Utc>,
}

/// Loads the due jobs other than those `in_flight`. A paused webhook gets only pings and redeliveries.
/// `memory` is enough for one job. More are loaded only if there is memory to spare.
///
/// If the database is unavailable, the result has no jobs and says to look again soon.
pub(super) async fn load(
    context: &SenderContext,
    webhook_id: Uuid,
    is_active: bool,
    in_flight: Vec<Uuid>,
    mut memory: Reservation,
) -> Retries {
    let load = async {
        // The rows must show the outcome of every attempt that has finished.
        context.recorder.flush().await?;
        let server = context.pool.database().server();
        let db = &mut *context.pool.acquire_for(memory.owner()).await?;
        let spare_jobs = memory.budget().spare(memory.owner()) / Job::MOST_MEMORY;
        memory.try_resize(BATCH.min(1 + spare_jobs / 2) * Job::MOST_MEMORY);
        let batch = memory.amount() / Job::MOST_MEMORY;

        let query = sqlx::query_as(include_str!("sql/due.sql"))
            .bind(webhook_id)
            .bind(in_flight)
            .bind(is_active);
        let mut rows: Vec<Row> = query.bind(batch as i64 + 1).fetch_all(&mut *db).await?;
        let now = Utc::now();
        let due = rows.iter().take(batch).take_while(|row| row.next_attempt_at <= now).count();
        let next_at = rows.get(due).map(|row| row.next_attempt_at);
        rows.truncate(due);
        Ok(Retries { due: into_jobs(db, server, rows, memory).await?, next_at })
    };
    let loaded = OUTAGES.note(db::within(LOAD_TIMEOUT, load).await);
    loaded.unwrap_or_else(|_| Retries {
        due: VecDeque::new(),
        next_at: Some(Utc::now() + RETRY_AFTER),
    })
}

/// Fetches the rows' events, and deletes the rows whose events are gone.
async fn into_jobs(
    db: &mut sqlx::PgConnection,
    server: ServerId,
    rows: Vec<Row>,
    mut memory: Reservation,
) -> Result<VecDeque<Job>> {
    let events =
        log::events_by_id(db, server, &Vec::from_iter(rows.iter().map(|row| row.event_id))).await?;
    let mut jobs = VecDeque::new();
    for Row { id, event_id, attempt_count, last_chance, ping_envelope, .. } in rows {
        let content = match ping_envelope {
            Some(envelope) => Some(Content::Ping { envelope }),
            None => events.iter().find(|event| event.id == event_id).cloned().map(Content::Event),
        };
        match content {
            Some(content) => jobs.push_back(Job {
                _memory: memory.split_off(Job::memory_for(content.envelope().len())),
                delivery_id: id,
                event_id,
                content,
                number: attempt_count + 1,
                is_last_chance: last_chance,
            }),
            None => {
                sqlx::query("delete from feedgate.deliveries where id = $1")
                    .bind(id)
                    .execute(&mut *db)
                    .await?;
            }
        }
    }
    Ok(jobs)
}
