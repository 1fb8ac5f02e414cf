//! The outbox: the rows that `feedgate.publish` wrote, on their way into the log.
//!
//! Each organization's rows reach the log once, in the order of their commits.

mod backlogs;
mod drainer;
mod schema_checks;
pub mod violations;

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};

pub use drainer::Drainer;

use crate::infra::db::batch::{ExpiredRows, Step};
use crate::infra::error::Result;
use crate::log::erase::{EventNames, Recipient, Selection};

/// How long an erasure pauses for a row that must be drained first.
const DRAIN_WAIT: Duration = Duration::from_millis(20);

pub const EXPIRED_REJECTS: ExpiredRows =
    ExpiredRows { table: "outbox_rejects", condition: "rejected_at < now() - interval '30 days'" };

#[derive(Clone, Copy, PartialEq, Eq)]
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
    /// Read only for a selection with a group limit.
    to_groups: Option<Vec<String>>,
    /// The erased user or group is among its further recipients.
    has_recipient: bool,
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
///
/// A waiting row that only names the erased user or group as a further recipient is not changed, because a node
/// may have read it already. The erasure waits until it is drained, and then finds it in the log.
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
    let name = match table {
        Table::Outbox => "feedgate.outbox",
        Table::Rejects => "feedgate.outbox_rejects",
    };
    let (user, group) = match selection.recipient() {
        Some(Recipient::User(id)) => (Some(id), None),
        Some(Recipient::Group(id)) => (None, Some(id)),
        None => (None, None),
    };
    let select = format!(
        "select position, organization, user_id, group_id, device_uid,
                case when organization = $5 then to_groups end as to_groups,
                ($3 = any(to_users) or $4 = any(to_groups)) is true as has_recipient
         from {name} where position > $1 order by position limit $2"
    );
    let select =
        sqlx::query_as(AssertSqlSafe(select)).bind(*after).bind(rows).bind(user).bind(group);
    let select = select.bind(selection.group_limit.as_ref().map(|_| &selection.organization));
    let candidates: Vec<Candidate> = select.fetch_all(&mut *db).await?;

    let mut chosen = Vec::new();
    let mut step = Step::after(candidates.len(), rows);
    for row in &candidates {
        let names = EventNames {
            user: row.user_id.as_deref(),
            group: row.group_id.as_deref(),
            device: row.device_uid.as_deref(),
            further_groups: row.to_groups.as_deref().unwrap_or_default(),
        };
        if row.organization == selection.organization {
            let loses_recipient = row.has_recipient && selection.covers_recipient_of(names);
            if selection.covers(names) || (loses_recipient && table == Table::Rejects) {
                chosen.push(row.row_number);
            } else if loses_recipient {
                tokio::time::sleep(DRAIN_WAIT).await;
                step = Step::More;
                break;
            }
        }
        *after = row.row_number;
    }
    let delete = sqlx::query(AssertSqlSafe(format!("delete from {name} where position = any($1)")));
    Ok((delete.bind(chosen).execute(db).await?.rows_affected() as usize, step))
}
