//! Moves the rows that `feedgate.publish` wrote into the log.
//!
//! Producers send no NOTIFY, which would serialize their commits, so every node polls. No lock is held
//! between reading and appending: nodes may race, and all but one then append nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sqlx::PgConnection;

use super::EventInput;
use crate::db::{Database, Dedicated, Streak};
use crate::error::{Error, Result};
use crate::event::Draft;
use crate::log::Appender;
use crate::log::erase::Selection;
use crate::metrics::METRICS;
use crate::tail::Tail;

const POLL_INTERVAL: Duration = Duration::from_millis(15);
/// For an outbox that has been empty for `DOZE_AFTER`, as it always is where no one publishes from SQL.
const DOZING_POLL_INTERVAL: Duration = Duration::from_millis(40);
const DOZE_AFTER: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_millis(250);
const BATCH_ROWS: i32 = 1000;
const BATCH_BYTES: i32 = 1 << 20;

pub struct Drainer {
    tail: Arc<Tail>,
    reads: Dedicated,
    appender: Appender,
    /// Every row that was visible in this snapshot and lay below `floor` is gone.
    seen: Option<String>,
    floor: Option<i64>,
}

#[derive(sqlx::FromRow)]
struct Row {
    snapshot: String,
    position: Option<i64>,
    organization: Option<String>,
    input: Option<String>,
}

impl Drainer {
    pub fn new(database: &Database, tail: Arc<Tail>, appender: Appender) -> Self {
        let reads = Dedicated::new(database, Duration::from_secs(10));
        Self { tail, reads, appender, seen: None, floor: Some(0) }
    }

    pub async fn run(mut self) {
        let (streak, mut awake_until) = (Streak::new("draining the outbox"), Instant::now());
        loop {
            match streak.note(self.drain().await) {
                Ok(true) => awake_until = Instant::now() + DOZE_AFTER,
                Ok(false) if Instant::now() > awake_until => {
                    tokio::time::sleep(DOZING_POLL_INTERVAL).await
                }
                Ok(false) | Err(Error::Conflict(_)) => tokio::time::sleep(POLL_INTERVAL).await,
                Err(_) => {
                    // This may be another server now, with other transaction ids.
                    (self.seen, self.floor) = (None, Some(0));
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    /// Moves one batch, and says whether there was any.
    async fn drain(&mut self) -> Result<bool> {
        let read =
            sqlx::query_as("select * from feedgate.read_outbox($1::text::pg_snapshot, $2, $3, $4)");
        let read = read.bind(self.seen.clone()).bind(self.floor).bind(BATCH_ROWS).bind(BATCH_BYTES);
        let mut rows: Vec<Row> =
            self.reads.run(async move |db| Ok(read.fetch_all(db).await?)).await?;

        let (mut drafts, mut positions) = (Vec::new(), Vec::new());
        for row in &rows {
            let Row {
                position: Some(position),
                organization: Some(organization),
                input: Some(input),
                ..
            } = row
            else {
                continue;
            };
            if self.tail.directory.organization(organization).is_none() {
                self.tail.sync().await?;
            }
            match self.draft(organization, input) {
                Ok(draft) => {
                    drafts.push(draft);
                    positions.push(*position);
                }
                Err(reason) => self.reject(*position, reason).await?,
            }
        }
        if !drafts.is_empty() {
            self.appender.append(drafts, Some(&positions)).await?;
        }
        if let Some(last) = rows.pop() {
            (self.seen, self.floor) =
                (Some(last.snapshot), last.position.map(|position| position + 1));
        }
        Ok(self.floor.is_some())
    }

    fn draft(&self, organization: &str, input: &str) -> Result<Draft, String> {
        let organization =
            self.tail.directory.organization(organization).ok_or("no such organization")?;
        let input: EventInput = serde_json::from_str(input).map_err(|error| error.to_string())?;
        input.draft(&organization).map_err(|flaw| flaw.to_string())
    }

    async fn reject(&mut self, position: i64, reason: String) -> Result<()> {
        let park = sqlx::query(include_str!("sql/reject.sql"))
            .bind(position)
            .bind(reason.replace('\0', ""));
        if self.reads.run(async move |db| Ok(park.execute(db).await?)).await?.rows_affected() > 0 {
            tracing::warn!(position, "refused an outbox row; see feedgate.outbox_rejects");
            METRICS.outbox_rejects.inc();
        }
        Ok(())
    }
}

pub async fn backlog(db: &mut PgConnection) -> Result<i64> {
    Ok(sqlx::query_scalar("select count(*) from feedgate.outbox").fetch_one(db).await?)
}

/// How many rows were refused, by reason, commonest first.
pub async fn rejects(db: &mut PgConnection) -> Result<Vec<(String, i64)>> {
    let statement =
        "select reason, count(*) from feedgate.outbox_rejects group by 1 order by 2 desc";
    Ok(sqlx::query_as(statement).fetch_all(db).await?)
}

/// Deletes the selected events that have yet to reach the log or were refused, and says how many.
pub async fn erase(db: &mut PgConnection, selection: &Selection<'_>) -> Result<usize> {
    if selection.event_ids.is_some() {
        return Ok(0);
    }
    type Row = (i64, Option<String>, Option<String>, Option<String>);
    let rows: Vec<Row> = sqlx::query_as(include_str!("sql/unlogged.sql"))
        .bind(selection.organization)
        .fetch_all(&mut *db)
        .await?;
    let chosen = rows.iter().filter(|(_, user, group, device)| {
        selection.covers([user, group, device].map(Option::as_deref))
    });
    let delete = sqlx::query_scalar(include_str!("sql/erase.sql"))
        .bind(Vec::from_iter(chosen.map(|(position, ..)| *position)));
    delete.fetch_one(db).await.map(|count: i64| count as usize).map_err(Error::from)
}

pub async fn sweep(db: &mut PgConnection) -> Result<()> {
    let statement =
        "delete from feedgate.outbox_rejects where rejected_at < now() - interval '30 days'";
    sqlx::query(statement).execute(db).await?;
    Ok(())
}
