//! Large changes, made in transactions that each take about 150 ms.
//!
//! A small batch holds its locks only briefly, and fits under a low `statement_timeout`.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Postgres, Transaction};

use super::sql_state;
use crate::infra::error::{Error, Result};

/// Shorter batches cost more for each row: marking, for one, writes a feed's watermark once a batch.
const TARGET_DURATION: Duration = Duration::from_millis(150);
const MIN_ROWS: i64 = 10;
const FIRST_ROWS: i64 = 1000;
const MAX_ROWS: i64 = 64_000;
/// About how many rows of a small table fit on one page.
const ROWS_PER_PAGE: i64 = 100;

/// A batch's statements are written to walk an index from where the last one stopped. Left to
/// statistics, the planner would scan or sort a table that has grown since they were taken.
const SETTINGS: &str = "set local plan_cache_mode = force_custom_plan; set local jit = off;
    set local lock_timeout = '200ms';
    set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off";

/// Whether a job has more to do after this batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    More,
    Done,
}

impl Step {
    /// A batch that found as many rows as it may take has probably left some.
    pub fn after(found: usize, limit: i64) -> Self {
        if (found as i64) < limit { Self::Done } else { Self::More }
    }
}

/// How many rows the next batch takes. It follows how long the earlier ones took.
#[derive(Debug, Clone, Copy)]
pub struct BatchSize(i64);

impl Default for BatchSize {
    fn default() -> Self {
        Self(FIRST_ROWS)
    }
}

impl BatchSize {
    pub fn rows(self) -> i64 {
        self.0
    }

    /// Call it only after a full batch: a short one says nothing of how long a row takes.
    pub fn adjust(&mut self, took: Duration) {
        let factor = TARGET_DURATION.div_duration_f64(took).clamp(0.5, 2.0);
        let smallest = FIRST_ROWS.min(self.0);
        self.0 = ((self.0 as f64 * factor) as i64).clamp(smallest, MAX_ROWS);
    }

    /// Shrinks after a statement timeout, and says whether a smaller batch is worth trying.
    pub fn shrink_after(&mut self, error: &Error) -> bool {
        let can_shrink = error.has_sql_state(sql_state::QUERY_CANCELED) && self.0 > MIN_ROWS;
        if can_shrink {
            self.0 = (self.0 / 4).max(MIN_ROWS);
        }
        can_shrink
    }
}

/// Begins the transaction of one batch.
pub async fn begin(connection: &mut PgConnection) -> Result<Transaction<'_, Postgres>> {
    let mut transaction = connection.begin_with(super::BEGIN_BRIEF).await?;
    sqlx::raw_sql(SETTINGS).execute(&mut *transaction).await?;
    Ok(transaction)
}

/// The rows of a table that have expired, for a table with no index on their age.
pub struct ExpiredRows {
    pub table: &'static str,
    /// An SQL condition that holds for them.
    pub condition: &'static str,
}

impl ExpiredRows {
    /// Deletes the expired rows on the table's next pages. It starts at `page`, and advances `page` for the
    /// next batch.
    pub async fn delete_batch(
        &self,
        db: &mut PgConnection,
        page: &mut i64,
        rows: i64,
    ) -> Result<Step> {
        let Self { table, condition } = self;
        let end = *page + (rows / ROWS_PER_PAGE).max(1);
        let delete = format!(
            "delete from feedgate.{table} where ctid >= $1::tid and ctid < $2::tid and ({condition})"
        );
        sqlx::query(AssertSqlSafe(delete))
            .bind(format!("({page},0)"))
            .bind(format!("({end},0)"))
            .execute(&mut *db)
            .await?;

        let count_pages =
            "select pg_relation_size($1::regclass) / current_setting('block_size')::bigint";
        let pages: i64 =
            sqlx::query_scalar(count_pages).bind(format!("feedgate.{table}")).fetch_one(db).await?;
        if end < pages {
            *page = end;
            Ok(Step::More)
        } else {
            *page = 0;
            Ok(Step::Done)
        }
    }
}
