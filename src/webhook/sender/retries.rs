//! A webhook's attempts that come from rows rather than from its cursor: retries, replays and pings.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::Sender;
use crate::db::{self, ServerId, Streak};
use crate::error::Result;
use crate::event::{Event, EventId};
use crate::log;

const BATCH: usize = 32;
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

static LOADS: Streak = Streak::new("loading webhook retries");

/// An attempt to make.
pub(super) struct Job {
    pub delivery_id: Uuid,
    pub event_id: EventId,
    pub content: Content,
    pub number: i32,
    pub is_last_chance: bool,
}

pub(super) enum Content {
    Event(Arc<Event>),
    Ping { envelope: String },
}

impl Job {
    pub fn event_type(&self) -> &str {
        match &self.content {
            Content::Event(event) => &event.route.name,
            Content::Ping { .. } => "ping",
        }
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    id: Uuid,
    event_id: EventId,
    attempt_count: i32,
    last_chance: bool,
    ping_envelope: Option<String>,
    next_attempt_at: DateTime<Utc>,
}

/// The rows live in the database. This holds a few that are due, and when to look for more.
#[derive(Default)]
pub(super) struct Retries {
    due: VecDeque<Job>,
    next_at: Option<DateTime<Utc>>,
}

impl Retries {
    pub fn next_at(&self) -> Option<DateTime<Utc>> {
        self.next_at
    }

    pub fn expect(&mut self, at: DateTime<Utc>) {
        self.next_at = Some(self.next_at.map_or(at, |next| next.min(at)));
    }

    /// Drops what was loaded, which a change may have outdated.
    pub fn reload(&mut self) {
        if !std::mem::take(&mut self.due).is_empty() {
            self.expect(Utc::now());
        }
    }

    pub fn pop(&mut self) -> Option<Job> {
        self.due.pop_front()
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty() || self.next_at.is_some_and(|at| at <= Utc::now())
    }

    /// Loads the due attempts other than those `in_flight`. A paused webhook gets only pings and replays.
    pub async fn load(
        &mut self,
        sender: &Sender,
        webhook: Uuid,
        is_active: bool,
        in_flight: Vec<Uuid>,
    ) {
        let load = async {
            sender.recorder.flush().await?;
            let server = sender.pool.database().server();
            let db = &mut *sender.pool.acquire().await?;
            let query = sqlx::query_as(include_str!("sql/due.sql"))
                .bind(webhook)
                .bind(in_flight)
                .bind(is_active);
            let mut rows: Vec<Row> = query.bind(BATCH as i64 + 1).fetch_all(&mut *db).await?;
            let now = Utc::now();
            let due = rows.iter().take(BATCH).take_while(|row| row.next_attempt_at <= now).count();
            let next_at = rows.get(due).map(|row| row.next_attempt_at);
            rows.truncate(due);
            Ok(Self { due: into_jobs(db, server, rows).await?, next_at })
        };
        match LOADS.note(db::within(LOAD_TIMEOUT, load).await) {
            Ok(loaded) => *self = loaded,
            Err(_) => {
                self.next_at = Some(Utc::now() + TimeDelta::milliseconds(500));
            }
        }
    }
}

/// Fetches the rows' events, and deletes the rows whose events are gone.
async fn into_jobs(
    db: &mut sqlx::PgConnection,
    server: ServerId,
    rows: Vec<Row>,
) -> Result<VecDeque<Job>> {
    let events =
        log::events_by_id(db, server, &Vec::from_iter(rows.iter().map(|row| row.event_id))).await?;
    let mut jobs = VecDeque::new();
    for Row { id, event_id, attempt_count, last_chance, ping_envelope, .. } in rows {
        let event =
            || events.iter().find(|event| event.id == event_id).cloned().map(Content::Event);
        match ping_envelope.map(|envelope| Content::Ping { envelope }).or_else(event) {
            Some(content) => jobs.push_back(Job {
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
