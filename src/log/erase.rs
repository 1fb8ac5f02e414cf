//! Removing chosen events. No watermark moves, so no cursor expires.

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::read::damaged;
use super::route_column;
use crate::event::name::{Set, within};
use crate::event::{EventId, Feed, Route};
use crate::infra::db::batch::Step;
use crate::infra::error::Result;

/// Events that match every field that is set.
#[derive(Default, Serialize, Deserialize)]
pub struct Selection {
    pub organization: String,
    pub user_id: Option<String>,
    pub group_id: Option<String>,
    pub device_uid: Option<String>,
    pub group_limit: Option<Set>,
    pub device_limit: Option<Set>,
    /// These must be sorted.
    pub event_ids: Option<Vec<EventId>>,
}

impl Selection {
    /// Whether it covers an event of its organization that has this user, group and device.
    pub fn covers(&self, [user, group, device]: [Option<&str>; 3]) -> bool {
        let wanted = [(&self.user_id, user), (&self.group_id, group), (&self.device_uid, device)];
        wanted.iter().all(|(wanted, found)| wanted.is_none() || wanted.as_deref() == *found)
            && within(self.group_limit.as_ref(), group)
            && within(self.device_limit.as_ref(), device)
    }

    /// Who is taken off the events that only name them as a further recipient.
    pub fn recipient(&self) -> Option<Recipient<'_>> {
        self.user_id
            .as_deref()
            .map(Recipient::User)
            .or(self.group_id.as_deref().map(Recipient::Group))
    }

    /// Whether the recipient is taken off an event that has this user, group and device. The selection's other
    /// fields must match.
    pub fn covers_recipient_of(&self, [user, group, device]: [Option<&str>; 3]) -> bool {
        match self.recipient() {
            Some(Recipient::User(id)) => self.covers([Some(id), group, device]),
            Some(Recipient::Group(id)) => self.covers([user, Some(id), device]),
            None => false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Recipient<'a> {
    User(&'a str),
    Group(&'a str),
}

impl Recipient<'_> {
    pub(super) fn feed(self, organization: &str) -> Feed {
        match self {
            Self::User(id) => Feed::user(organization, id),
            Self::Group(id) => Feed::group(organization, id),
        }
    }
}

/// The part of the log that an erasure has still to look through.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Remainder {
    pub(super) after: EventId,
    pub(super) upto: EventId,
}

impl Remainder {
    /// The whole log as it is now. Events that are published later are not erased.
    pub async fn whole_log(db: &mut PgConnection) -> Result<Self> {
        let upto = sqlx::query_scalar("select feedgate.head()").fetch_one(db).await?;
        Ok(Self { after: EventId::MIN, upto })
    }
}

/// Looks at the next `rows` events that may be selected, and deletes and returns those that are.
pub async fn delete_batch(
    db: &mut PgConnection,
    selection: &Selection,
    remainder: &mut Remainder,
    rows: i64,
) -> Result<(Vec<EventId>, Step)> {
    let (candidates, step) = match &selection.event_ids {
        Some(ids) => next_by_id(db, ids, remainder, rows).await?,
        None => next_of_feed(db, selection, remainder, rows).await?,
    };
    let mut chosen = Vec::new();
    for (id, packed) in candidates {
        let Route { organization, user_id, group_id, device_uid, .. } =
            route_column::unpack_without_recipients(&packed).ok_or_else(damaged)?;
        if organization == selection.organization
            && selection.covers([&user_id, &group_id, &device_uid].map(Option::as_deref))
        {
            chosen.push(id);
        }
    }
    let Some((first, last)) = chosen.iter().min().zip(chosen.iter().max()) else {
        return Ok((chosen, step));
    };
    let delete = include_str!("sql/erase_events.sql");
    let erased =
        sqlx::query_scalar(delete).bind(&chosen).bind(first).bind(last).fetch_all(db).await?;
    Ok((erased, step))
}

/// Records the erasure in the journal. Once that commits, every node drops the organization's cached events.
pub async fn announce(db: &mut PgConnection, organization: &str) -> Result<()> {
    let statement = "update feedgate.organizations set erased_at = now() where id = $1";
    sqlx::query(statement).bind(organization).execute(db).await?;
    Ok(())
}

/// An event's id, and enough of its packed route to hold all but its further recipients.
type Candidate = (EventId, Vec<u8>);

async fn next_by_id(
    db: &mut PgConnection,
    ids: &[EventId],
    remainder: &mut Remainder,
    rows: i64,
) -> Result<(Vec<Candidate>, Step)> {
    let unseen = &ids[ids.partition_point(|id| *id <= remainder.after)..];
    let batch = &unseen[..unseen.len().min(rows as usize)];
    remainder.after = batch.last().copied().unwrap_or(remainder.after);
    let query =
        sqlx::query_as("select id, substr(route, 1, 1600) from feedgate.events where id = any($1)");
    Ok((query.bind(batch).fetch_all(db).await?, Step::after(batch.len(), rows)))
}

async fn next_of_feed(
    db: &mut PgConnection,
    selection: &Selection,
    remainder: &mut Remainder,
    rows: i64,
) -> Result<(Vec<Candidate>, Step)> {
    let organization = &selection.organization;
    let (column, feed) = match (&selection.user_id, &selection.group_id) {
        (Some(user), _) => ("user_feed", Feed::user(organization, user)),
        (None, Some(group)) => ("group_feed", Feed::group(organization, group)),
        (None, None) => ("organization_feed", Feed::organization(organization)),
    };
    // Writing `= any(array[..])` and naming the feed in ORDER BY makes the planner use the feed's index
    // instead of walking the primary key.
    let statement = format!(
        "select id, substr(route, 1, 1600) from feedgate.events
         where {column} = any(array[$1]) and id > $2 and id <= $3 order by {column}, id limit $4"
    );
    let candidates: Vec<Candidate> = sqlx::query_as(sqlx::AssertSqlSafe(statement))
        .bind(feed.key)
        .bind(remainder.after)
        .bind(remainder.upto)
        .bind(rows)
        .fetch_all(db)
        .await?;
    remainder.after = candidates.last().map_or(remainder.after, |(id, _)| *id);
    let step = Step::after(candidates.len(), rows);
    Ok((candidates, step))
}
