//! The outbox: the rows that `feedgate.publish` wrote, on their way into the log.
//!
//! Each organization's rows reach the log once, in the order of their commits.

mod backlogs;
mod drainer;

use sqlx::{AssertSqlSafe, PgConnection};

pub use drainer::Drainer;

use crate::infra::db::batch::{ExpiredRows, Step};
use crate::infra::error::Result;
use crate::log::erase::Selection;

pub const EXPIRED_REJECTS: ExpiredRows =
    ExpiredRows { table: "outbox_rejects", condition: "rejected_at < now() - interval '30 days'" };

#[derive(Clone, Copy)]
pub enum Table {
    Outbox,
    Rejects,
}

#[derive(sqlx::FromRow)]
struct Candidate {
    #[sqlx(rename = "position")]
    row_number: i64,
    organization: String,
    user_id: Option<String>,
    group_id: Option<String>,
    device_uid: Option<String>,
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

/// Looks at the next `rows` rows, deletes the selected ones, and returns how many those were. It starts
/// after the row number `after`, and advances `after` for the next batch.
pub async fn erase_batch(
    db: &mut PgConnection,
    table: Table,
    selection: &Selection,
    after: &mut i64,
    rows: i64,
) -> Result<(usize, Step)> {
    // These rows have no event id yet.
    if selection.event_ids.is_some() {
        return Ok((0, Step::Done));
    }
    let table = match table {
        Table::Outbox => "feedgate.outbox",
        Table::Rejects => "feedgate.outbox_rejects",
    };
    let select = format!(
        "select position, organization, user_id, group_id, device_uid from {table}
         where position > $1 order by position limit $2"
    );
    let candidates: Vec<Candidate> =
        sqlx::query_as(AssertSqlSafe(select)).bind(*after).bind(rows).fetch_all(&mut *db).await?;
    *after = candidates.last().map_or(*after, |last| last.row_number);

    let chosen = candidates.iter().filter(|row| {
        row.organization == selection.organization
            && selection
                .covers([&row.user_id, &row.group_id, &row.device_uid].map(Option::as_deref))
    });
    let deleted =
        sqlx::query(AssertSqlSafe(format!("delete from {table} where position = any($1)")))
            .bind(Vec::from_iter(chosen.map(|row| row.row_number)))
            .execute(db)
            .await?;
    Ok((deleted.rows_affected() as usize, Step::after(candidates.len(), rows)))
}
