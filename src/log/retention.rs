//! Removing old events without stalling anyone. Every step is safe on several nodes at once.
//!
//! Watermarks commit before rows go, and readers fetch theirs after the page, so a reader that missed
//! an event always learns of it.

use std::str::FromStr;
use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};

use crate::error::Result;
use crate::event::EventId;

const MIN_PARTITION: Duration = Duration::from_secs(600);
const DELETE_BATCH: i64 = 20_000;
/// How long past retention a feed's watermark is kept. Older cursors all count as expired.
const WATERMARK_LIFE: Duration = Duration::from_secs(365 * 86400);

/// How long events are kept, by time of arrival.
#[derive(Debug, Clone, Copy)]
pub struct Retention(Duration);

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let period =
            humantime::parse_duration(text).map_err(|cause| format!("{cause}; try 30d or 12h"))?;
        match period.as_secs() {
            0 => Err("must be 1s or more".into()),
            seconds if seconds > 40 * 365 * 86400 => Err("must be under 40 years".into()),
            _ => Ok(Self(period)),
        }
    }
}

impl Retention {
    pub async fn load(db: &mut PgConnection) -> Result<Self> {
        let query = sqlx::query_scalar("select period_ms from feedgate.retention");
        let period_ms: i64 = query.fetch_one(db).await?;
        Ok(Self(Duration::from_millis(period_ms as u64)))
    }

    /// Makes this the retention of every node.
    pub async fn store(self, db: &mut PgConnection) -> Result<()> {
        let update = sqlx::query("update feedgate.retention set period_ms = $1");
        update.bind(self.0.as_millis() as i64).execute(db).await?;
        Ok(())
    }

    /// How often to [`purge`](Self::purge) for an event to go at most a tenth late, or 5 s.
    pub fn interval(self) -> Duration {
        (self.0 / 200).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }

    fn partition(self) -> Duration {
        (self.0 / 12).max(MIN_PARTITION)
    }

    pub async fn extend_partitions(self, db: &mut PgConnection) -> Result<()> {
        let width = self.partition().as_millis() as i64;
        sqlx::query("select feedgate.extend_partitions($1)").bind(width).execute(db).await?;
        Ok(())
    }

    /// Removes what is due, and returns the cursor up to which events are gone.
    pub async fn purge(self, db: &mut PgConnection) -> Result<EventId> {
        // Whole partitions go first and cheaply. Rows are deleted only where that comes too late:
        // under a retention shorter than two hours, or one that has just been shortened.
        let grace = if self.0 / 12 < MIN_PARTITION { Duration::ZERO } else { self.0 / 11 };
        let horizon = cursor_aged(db, self.0).await?;
        let dropped = drop_partitions(db, horizon).await;
        let overdue = cursor_aged(db, self.0 + grace).await?;
        let gone = delete_rows(db, overdue).await?;
        dropped.map(|()| gone)
    }

    /// Forgets idempotency keys after their 24 hours, and watermarks long after their events.
    pub async fn sweep(self, db: &mut PgConnection) -> Result<()> {
        let day_old = cursor_aged(db, Duration::from_secs(86400)).await?;
        let statement = "delete from feedgate.event_keys where event_id < $1";
        sqlx::query(statement).bind(day_old).execute(&mut *db).await?;
        let ancient = cursor_aged(db, self.0 + WATERMARK_LIFE).await?;
        sqlx::query(include_str!("sql/forget_watermarks.sql")).bind(ancient).execute(db).await?;
        Ok(())
    }
}

async fn cursor_aged(db: &mut PgConnection, age: Duration) -> Result<EventId> {
    let query = sqlx::query_scalar("select feedgate.cursor_at(now() - $1 * interval '1 second')");
    Ok(query.bind(age.as_secs_f64()).fetch_one(db).await?)
}

/// Returns false if another node is marking.
async fn mark(db: &mut PgConnection, horizon: EventId) -> Result<bool> {
    Ok(sqlx::query_scalar("select feedgate.mark_purged($1)").bind(horizon).fetch_one(db).await?)
}

async fn drop_partitions(db: &mut PgConnection, horizon: EventId) -> Result<()> {
    let due: Vec<(String, i64, bool, bool)> = sqlx::query_as(
        "select name, ends_ms, attached, detaching from feedgate.partitions
         where ends_ms <= $1 order by ends_ms",
    )
    .bind(horizon.time().timestamp_millis())
    .fetch_all(&mut *db)
    .await?;
    for (name, ends_ms, attached, detaching) in due {
        // Waits out any append that could still add an unmarked row to this partition.
        sqlx::query("select pg_advisory_xact_lock(1717920103, 1)").execute(&mut *db).await?;
        if !mark(db, EventId::from_tick(ends_ms << 12, 0)).await? {
            break;
        }
        // The view admits only names of digits and underscores.
        if attached {
            let how = if detaching { "finalize" } else { "concurrently" };
            let detach =
                format!("alter table feedgate.events detach partition feedgate.{name} {how}");
            sqlx::raw_sql(AssertSqlSafe(detach)).execute(&mut *db).await?;
        }
        sqlx::raw_sql(AssertSqlSafe(format!("drop table if exists feedgate.{name}")))
            .execute(&mut *db)
            .await?;
        tracing::info!(partition = name, "dropped a partition past retention");
    }
    Ok(())
}

async fn delete_rows(db: &mut PgConnection, horizon: EventId) -> Result<EventId> {
    let is_marked = mark(db, horizon).await?;
    let query = sqlx::query_scalar("select coalesce(purged_to, origin) from feedgate.log_state");
    let marked: EventId = query.fetch_one(&mut *db).await?;
    let mut deleted = if is_marked { DELETE_BATCH } else { 0 };
    while deleted == DELETE_BATCH {
        let delete = sqlx::query(include_str!("sql/delete_marked.sql")).persistent(false);
        let delete = delete.bind(marked.min(horizon)).bind(DELETE_BATCH);
        deleted = delete.execute(&mut *db).await?.rows_affected() as i64;
    }
    Ok(marked.max(horizon))
}
