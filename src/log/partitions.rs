//! Adding the log's partitions ahead of time, and dropping those that are past retention.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};

use super::remove_expired;
use super::retention_period::Retention;
use crate::event::EventId;
use crate::infra::db::batch::Step;
use crate::infra::db::{self, Lock};
use crate::infra::error::{Error, Result};

/// A transaction that keeps reading the log for this long is taken to be a long one, such as a backup.
const LONG_READ: Duration = Duration::from_millis(200);

/// Postgres cancels an autovacuum that blocks a lock only after `deadlock_timeout`, a second by default.
/// Waiting that long is harmless for SHARE UPDATE EXCLUSIVE, which blocks neither reads nor appends.
const WAIT_FOR_VACUUM: &str = "set local statement_timeout = '5s'; set local lock_timeout = '3s'";
const WAIT_BRIEFLY: &str = "set local lock_timeout = '200ms'";

/// Keeps at least one whole partition ahead of the clock.
pub async fn extend(db: &mut PgConnection) -> Result<()> {
    let mut transaction = db::begin(db).await?;
    let width = Retention::load(&mut transaction).await?.partition_width();
    let extend = sqlx::query("select feedgate.extend_partitions($1)");
    extend.bind(width.as_millis() as i64).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

/// Drops the oldest partition if it is past retention. Call it in a batch's transaction.
///
/// Dropping locks the whole log until the commit. `DETACH CONCURRENTLY` would not, but it cannot run in
/// a transaction, so its waits could be limited only by a setting that outlives one.
pub async fn drop_expired(db: &mut PgConnection, retention: Retention, rows: i64) -> Result<Step> {
    let horizon = remove_expired::cursor_at_age(db, retention.period()).await?;
    let oldest = "select name, ends_ms from feedgate.partitions where ends_ms <= $1 order by ends_ms limit 1";
    let oldest = sqlx::query_as(oldest).bind(horizon.time().timestamp_millis());
    let Some((name, ends_ms)): Option<(String, i64)> = oldest.fetch_optional(&mut *db).await?
    else {
        return Ok(Step::Done);
    };

    // An append that is under way could still add an unmarked event to this partition.
    Lock::Append.wait_for_holders(db).await?;
    let end = EventId::from_tick(ends_ms << 12, 0);
    if remove_expired::has_unmarked_before(db, end).await? {
        // The watermarks commit first, so that a reader who finds the partition gone also finds them.
        remove_expired::mark_before(db, end, rows).await?;
        return Ok(Step::More);
    }

    // The view admits only names of digits and underscores.
    let table = format!("feedgate.{name}");
    check_no_long_readers(db, &table).await?;
    let lock = format!("lock table {table} in share update exclusive mode");
    for statement in [WAIT_FOR_VACUUM, &lock, WAIT_BRIEFLY, &format!("drop table {table}")] {
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut *db).await?;
    }
    tracing::info!(partition = name, "dropping a partition that is past retention");
    Ok(Step::More)
}

/// Fails if a long transaction is reading the log, and names that transaction for the operator. A DROP
/// would wait for it, and publishers would queue behind the DROP.
async fn check_no_long_readers(db: &mut PgConnection, table: &str) -> Result<()> {
    let earlier = readers(db, table).await?;
    if earlier.is_empty() {
        return Ok(());
    }
    tokio::time::sleep(LONG_READ).await;
    match readers(db, table).await?.into_iter().find(|reader| earlier.contains(reader)) {
        None => Ok(()),
        Some(Reader { description, .. }) => Err(Error::Conflict(format!(
            "{table} cannot be dropped while {description} has a transaction open on the log"
        ))),
    }
}

#[derive(PartialEq, sqlx::FromRow)]
struct Reader {
    transaction: String,
    description: String,
}

async fn readers(db: &mut PgConnection, table: &str) -> Result<Vec<Reader>> {
    Ok(sqlx::query_as(include_str!("sql/readers.sql")).bind(table).fetch_all(db).await?)
}
