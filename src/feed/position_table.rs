//! The statements on the positions table.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::target::Target;
use crate::access::Grant;
use crate::event::{EventId, Feed, Filter};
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
    /// Only a named position has these two.
    pub filter: Option<StoredFilter>,
    /// The key that format 1 gave this consumer. If a row has it, the consumer takes over that row's cursor.
    pub format_1_key: Option<Uuid>,
}

impl NewPosition {
    pub fn unnamed(key: Uuid, start: EventId, holder: Option<Holder>) -> Self {
        Self {
            key,
            is_named: false,
            start,
            may_create: true,
            holder,
            filter: None,
            format_1_key: None,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct StoredFilter {
    pub json: String,
    pub digest: Uuid,
}

/// A part of the log in which no event passes a consumer's filter.
#[derive(Clone, Copy)]
pub(super) struct QuietSpan {
    pub filter_digest: Uuid,
    pub after: EventId,
    pub upto: EventId,
}

/// Whose position it is.
#[derive(Clone)]
pub(super) struct Holder {
    pub organization: String,
    pub subject: Uuid,
    /// Only a named position has this.
    pub consumer: Option<Consumer>,
}

impl Holder {
    pub fn of(caller: &Grant, consumer: Option<Consumer>) -> Self {
        Self {
            organization: caller.organization.id.to_string(),
            subject: caller.subject(),
            consumer,
        }
    }
}

/// What its owner and an operator are shown of a named position.
#[derive(Clone, Serialize, Deserialize)]
pub struct Consumer {
    pub name: String,
    /// Such as `user "ada"` or `client "billing"`.
    pub caller: String,
    pub target: Target,
    /// The feeds that it read when it was last used.
    pub feeds: Vec<Feed>,
}

#[derive(sqlx::FromRow)]
pub struct StoredConsumer {
    pub key: Uuid,
    pub organization: String,
    #[sqlx(json)]
    pub consumer: Consumer,
    pub cursor: EventId,
    /// No event for the consumer lies between `cursor` and this.
    pub resume_cursor: EventId,
    /// `resume_cursor` holds only for a reader that has this [digest](super::filter_digest).
    pub filter_digest: Option<Uuid>,
}

/// Returns the cursors to resume from, by key. A position that is missing and may not be created is left out.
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
        .bind(Vec::from_iter(positions.iter().map(|it| Some(it.filter.as_ref()?.json.as_str()))))
        .bind(Vec::from_iter(positions.iter().map(|it| Some(it.filter.as_ref()?.digest))))
        .bind(Vec::from_iter(positions.iter().map(|it| it.format_1_key)))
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

pub(super) async fn save_quiet_spans(
    db: &mut PgConnection,
    spans: &BTreeMap<Uuid, QuietSpan>,
) -> Result<()> {
    sqlx::query(include_str!("sql/save_quiet_spans.sql"))
        .bind(Vec::from_iter(spans.keys().copied()))
        .bind(Vec::from_iter(spans.values().map(|span| span.filter_digest)))
        .bind(Vec::from_iter(spans.values().map(|span| span.after)))
        .bind(Vec::from_iter(spans.values().map(|span| span.upto)))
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
    let statement = concat!(
        include_str!("sql/select_consumers.sql"),
        "and cursor < $1 order by used_at desc limit $2"
    );
    Ok(sqlx::query_as(statement).bind(before).bind(count).fetch_all(db).await?)
}

/// About `count` of the caller's consumers, in the byte order of their names. `only` chooses one name, and
/// `after` leaves out the names up to it.
pub async fn consumers_of(
    db: &mut PgConnection,
    caller: &Grant,
    only: Option<&str>,
    after: Option<&str>,
    count: i64,
) -> Result<Vec<StoredConsumer>> {
    let statement =
        concat!(include_str!("sql/select_consumers.sql"), include_str!("sql/of_caller.sql"));
    let query =
        sqlx::query_as(statement).bind(caller.organization.id.as_str()).bind(caller.subject());
    Ok(query.bind(only).bind(after).bind(count).fetch_all(db).await?)
}

/// The filter that a consumer was last used with.
pub async fn filter_of(db: &mut PgConnection, key: Uuid) -> Result<Filter> {
    let select = sqlx::query_scalar(
        "select filter::json from feedgate.positions where key = $1 and filter is not null",
    );
    Ok(select.bind(key).fetch_optional(db).await?.map(|Json(filter)| filter).unwrap_or_default())
}

/// Deletes the caller's positions of this name, and returns how many there were.
pub async fn delete_consumer(db: &mut PgConnection, caller: &Grant, name: &str) -> Result<usize> {
    let statement = "delete from feedgate.positions
                     where organization = $1 and subject = $2 and named and consumer ->> 'name' = $3";
    let delete =
        sqlx::query(statement).bind(caller.organization.id.as_str()).bind(caller.subject());
    Ok(delete.bind(name).execute(db).await?.rows_affected() as usize)
}
