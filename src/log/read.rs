use std::sync::Arc;

use futures::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};

use crate::error::{Error, Result};
use crate::event::{Event, EventId, Feed, FeedKind, Route};

/// Which events to read. Both cursors are exclusive.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub after: EventId,
    pub before: EventId,
    pub newest_first: bool,
    pub max_events: usize,
    /// The page ends with the event that reaches this.
    pub max_bytes: usize,
}

impl Span {
    pub fn after(after: EventId, max_events: usize, max_bytes: usize) -> Self {
        Self { after, before: EventId::MAX, newest_first: false, max_events, max_bytes }
    }
}

pub struct Page {
    pub events: Vec<Arc<Event>>,
    /// The page hit one of its limits, so the span may hold more.
    pub is_cut: bool,
    /// The log's head just before the page was read.
    pub head: EventId,
    /// A cursor below this has missed events of these feeds.
    pub watermark: EventId,
    /// No honest cursor lies past this one.
    pub latest: EventId,
}

impl Page {
    /// For a forward page: it holds every event of its feeds up to this cursor.
    pub fn end(&self) -> EventId {
        let last = self.events.last().map_or(EventId::MIN, |event| event.id);
        if self.is_cut { last } else { last.max(self.head) }
    }

    /// Fails if retention has removed any of these feeds' events after `cursor`.
    pub fn check_kept(&self, cursor: EventId) -> Result<()> {
        if cursor < self.watermark {
            return Err(Error::CursorExpired { oldest_available: self.watermark });
        }
        Ok(())
    }
}

/// Reads the whole log (no feeds), one feed, or the union of a user's feed and their groups'.
pub async fn read(db: &mut PgConnection, feeds: &[Feed], span: Span) -> Result<Page> {
    macro_rules! function {
        ($source:literal) => {
            match span.newest_first {
                false => {
                    concat!("select * from feedgate.read_", $source, "_asc($1, $2, $3, $4, $5)")
                }
                true => {
                    concat!("select * from feedgate.read_", $source, "_desc($1, $2, $3, $4, $5)")
                }
            }
        };
    }
    let mut keys = Vec::from_iter(feeds.iter().map(|feed| feed.key));
    let statement = match feeds {
        [] => function!("log"),
        [Feed { kind: FeedKind::Organization, .. }] => function!("organization"),
        [Feed { kind: FeedKind::User, .. }] => function!("user"),
        [Feed { kind: FeedKind::Group, .. }] => function!("group"),
        [Feed { kind: FeedKind::AboutGroup, key }] => {
            keys.insert(0, !key);
            function!("group")
        }
        _ => function!("feeds"),
    };
    let mut rows = sqlx::query(statement)
        .bind(keys)
        .bind(span.after)
        .bind(span.before)
        .bind(span.max_events as i32)
        .bind(span.max_bytes as i32)
        .fetch(db);

    let (mut events, mut bytes, mut bounds) = (Vec::new(), 0, [None; 3]);
    while let Some(row) = rows.try_next().await? {
        if let Some(last_row) = row.try_get_unchecked(13)? {
            bounds = last_row;
        } else {
            let event = decode(&row)?;
            bytes += event.envelope.len();
            events.push(event);
        }
    }
    let [head, watermark, latest] = bounds.map(|bound| bound.unwrap_or(EventId::MIN));
    let is_cut = events.len() == span.max_events || bytes >= span.max_bytes;
    Ok(Page { events, is_cut, head, watermark, latest })
}

/// Those of `ids` that the log holds, in no particular order.
pub async fn events_by_id(db: &mut PgConnection, ids: &[EventId]) -> Result<Vec<Arc<Event>>> {
    let statement = "select e.* from unnest($1::uuid[]) wanted,
                     lateral (select * from feedgate.events where id = wanted offset 0) e";
    sqlx::query(statement).bind(ids).fetch_all(db).await?.iter().map(decode).collect()
}

/// By position and without type checks: this runs for every event that is read.
fn decode(row: &PgRow) -> Result<Arc<Event>> {
    let text = |index: usize| row.try_get_unchecked::<&str, _>(index);
    let optional = |index: usize| row.try_get_unchecked::<Option<&str>, _>(index);
    let route = Route {
        organization_feed: row.try_get_unchecked(1)?,
        user_feed: row.try_get_unchecked(2)?,
        group_feed: row.try_get_unchecked(3)?,
        to_user: row.try_get_unchecked(4)?,
        to_group: row.try_get_unchecked(5)?,
        organization: text(6)?.into(),
        user_id: optional(7)?.map(Into::into),
        group_id: optional(8)?.map(Into::into),
        device_uid: optional(9)?.map(Into::into),
        category: text(10)?.into(),
        name: text(11)?.into(),
    };
    Ok(Arc::new(Event::new(row.try_get_unchecked(0)?, route, text(12)?.into())))
}

/// Where everything that a node follows stands, in one cheap query.
#[derive(Debug, sqlx::FromRow)]
pub struct Pulse {
    pub head: EventId,
    pub latest: EventId,
    pub last_tick: i64,
    pub journal: i64,
}

impl Pulse {
    pub async fn take(db: &mut PgConnection) -> Result<Self> {
        Ok(sqlx::query_as(include_str!("sql/pulse.sql")).fetch_one(db).await?)
    }
}
