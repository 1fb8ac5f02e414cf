//! The statements on the positions table.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::event::{EventId, Feed};
use crate::infra::db::batch::Step;
use crate::infra::error::Result;

/// A position to fetch, or to store at `start` if there is none.
#[derive(Clone)]
pub(super) struct NewPosition {
    pub key: Uuid,
    pub is_named: bool,
    pub start: EventId,
    pub may_create: bool,
    /// `None` when a position is stored again after a failover.
    pub holder: Option<Holder>,
}

/// Whose position it is.
#[derive(Clone)]
pub(super) struct Holder {
    pub organization: String,
    pub subject: Uuid,
    /// Only a named position has this.
    pub consumer: Option<Consumer>,
}

/// What an operator is shown of a named position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consumer {
    pub name: String,
    /// Such as `user "ada"` or `client "billing"`.
    pub caller: String,
    pub feeds: Vec<Feed>,
}

#[derive(sqlx::FromRow)]
pub struct StoredConsumer {
    pub organization: String,
    #[sqlx(json)]
    pub consumer: Consumer,
    pub cursor: EventId,
}

/// Returns the cursors by key. A position that is missing and may not be created is left out.
pub(super) async fn open(
    db: &mut PgConnection,
    positions: &[&NewPosition],
) -> Result<HashMap<Uuid, EventId>> {
    let holders = || positions.iter().map(|position| position.holder.as_ref());
    let stored: Vec<(Uuid, EventId)> = sqlx::query_as(include_str!("sql/open.sql"))
        .bind(Vec::from_iter(positions.iter().map(|it| it.key)))
        .bind(Vec::from_iter(positions.iter().map(|it| it.start)))
        .bind(Vec::from_iter(positions.iter().map(|it| it.is_named)))
        .bind(Vec::from_iter(holders().map(|it| Some(it?.organization.as_str()))))
        .bind(Vec::from_iter(holders().map(|it| Some(it?.subject))))
        .bind(Vec::from_iter(holders().map(|it| it?.consumer.as_ref().map(Json))))
        .bind(Vec::from_iter(positions.iter().map(|it| it.may_create)))
        .fetch_all(db)
        .await?;
    Ok(stored.into_iter().collect())
}

pub(super) async fn save(db: &mut PgConnection, cursors: &BTreeMap<Uuid, EventId>) -> Result<()> {
    sqlx::query(include_str!("sql/save.sql"))
        .bind(Vec::from_iter(cursors.keys().copied()))
        .bind(Vec::from_iter(cursors.values().copied()))
        .execute(db)
        .await?;
    Ok(())
}

pub(super) async fn close(db: &mut PgConnection, keys: &[Uuid]) -> Result<()> {
    sqlx::query(include_str!("sql/close.sql")).bind(keys).execute(db).await?;
    Ok(())
}

pub(super) async fn delete(db: &mut PgConnection, keys: &[Uuid]) -> Result<()> {
    sqlx::query("delete from feedgate.positions where key = any($1)")
        .bind(keys)
        .execute(db)
        .await?;
    Ok(())
}

/// Looks at up to `rows` positions that may have expired, and deletes those that have.
pub async fn delete_expired(db: &mut PgConnection, rows: i64) -> Result<Step> {
    let checked: i64 =
        sqlx::query_scalar(include_str!("sql/sweep.sql")).bind(rows).fetch_one(db).await?;
    Ok(Step::after(checked as usize, rows))
}

/// Deletes up to `rows` of an organization's positions.
pub async fn delete_of_organization(
    db: &mut PgConnection,
    organization: &str,
    rows: i64,
) -> Result<Step> {
    let statement = "delete from feedgate.positions
                     where key = any(array(select key from feedgate.positions where organization = $1 limit $2))";
    let deleted = sqlx::query(statement).bind(organization).bind(rows).execute(db).await?;
    Ok(Step::after(deleted.rows_affected() as usize, rows))
}

/// Up to `count` named positions, the most recently used first, whose cursor lies before `before`.
pub async fn consumers_behind(
    db: &mut PgConnection,
    before: EventId,
    count: i64,
) -> Result<Vec<StoredConsumer>> {
    let statement = "select organization, consumer, cursor from feedgate.positions
                     where consumer is not null and cursor < $1 order by used_at desc limit $2";
    Ok(sqlx::query_as(statement).bind(before).bind(count).fetch_all(db).await?)
}
