//! Adding, removing and listing the members of a group. Migration 0015 has the triggers that store a change.

use sqlx::PgConnection;

use super::grant::Grant;
use crate::event::name::{self, Set};
use crate::infra::db::Session;
use crate::infra::db::batch::Step;
use crate::infra::error::{Result, sql_state};
use crate::limits;
use crate::scope;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberChange {
    Add,
    Remove,
}

pub struct MemberPage {
    pub user_ids: Vec<String>,
    /// The last of `user_ids`, if there are more after it.
    pub next_cursor: Option<String>,
}

/// Returns how many of the users it changed anything for.
pub async fn change(
    session: &Session,
    caller: &Grant,
    change: MemberChange,
    group_id: &str,
    user_ids: &[String],
) -> Result<usize> {
    authorize(caller, group_id)?;
    name::check_list("userIds", user_ids, name::id)?;
    let statement =
        "insert into feedgate.staged_members select $1, $2, $3, $4 where feedgate.check_server($5)
                     returning coalesce(cardinality(changed_ids), 0)";
    let query = sqlx::query_scalar::<_, i32>(statement)
        .bind(caller.organization.id.as_str())
        .bind(group_id)
        .bind(user_ids)
        .bind(change == MemberChange::Add)
        .bind(session.server());
    match session
        .connection()
        .await?
        .read_committed(async move |db| Ok(query.fetch_one(db).await?))
        .await
    {
        Err(error) if error.has_sql_state(sql_state::PROGRAM_LIMIT_EXCEEDED) => {
            Err(limits::GROUPS_PER_MEMBER.refuse("userIds"))
        }
        changed => Ok(changed? as usize),
    }
}

/// Up to `count` members, in the byte order of their ids.
pub async fn list(
    session: &Session,
    caller: &Grant,
    group_id: &str,
    count: usize,
    after: Option<&str>,
) -> Result<MemberPage> {
    authorize(caller, group_id)?;
    if let Some(after) = after {
        name::check("after", after, name::id)?;
    }
    let statement = "select user_id from feedgate.members
                     where organization = $1 and group_id = $2 and user_id > $3 order by user_id limit $4";
    let mut user_ids: Vec<String> = sqlx::query_scalar(statement)
        .bind(caller.organization.id.as_str())
        .bind(group_id)
        .bind(after.unwrap_or_default())
        .bind(count as i64 + 1)
        .fetch_all(&mut *session.connection().await?)
        .await?;
    let has_more = user_ids.len() > count;
    user_ids.truncate(count);
    Ok(MemberPage { next_cursor: user_ids.last().filter(|_| has_more).cloned(), user_ids })
}

/// Deletes up to `rows` members of an organization whose tokens have all ended, so no node need hear of it.
pub async fn delete_of_organization(
    db: &mut PgConnection,
    organization: &str,
    rows: i64,
) -> Result<Step> {
    let statement = "delete from feedgate.members
                     where ctid = any(array(select ctid from feedgate.members where organization = $1 limit $2))";
    let deleted = sqlx::query(statement).bind(organization).bind(rows).execute(db).await?;
    Ok(Step::after(deleted.rows_affected() as usize, rows))
}

/// Making someone a member gives no more than a token that names the group would.
fn authorize(caller: &Grant, group_id: &str) -> Result<()> {
    caller.require(scope::ISSUE_TOKENS)?;
    name::check("groupId", group_id, name::id)?;
    caller.require_groups(Some(&Set::from(vec![group_id.to_owned()])))
}
