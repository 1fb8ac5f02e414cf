//! Reading a page of events from the table.

use std::sync::Arc;

use futures::TryStreamExt;
use sqlx::{Connection, PgConnection, Row};
use uuid::Uuid;

use super::route_column;
use super::span::Span;
use crate::event::{Event, EventId, Feed, FeedKind, Route};
use crate::infra::db::ServerId;
use crate::infra::error::{Error, Result};

/// These settings force the use of the feeds' indexes. Going by its statistics, the planner would sort a
/// new partition, or walk the primary key to find a quiet feed's events. The settings are local, so that a
/// pooler does not pass them on to another session.
const BEGIN: &str = "begin isolation level read committed read only;
    set local plan_cache_mode = force_generic_plan; set local jit = off;
    set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off;
    set local idle_in_transaction_session_timeout = '20s'";

/// sqlx never yields while rows keep arriving. So a read lets other tasks run after this many bytes.
const YIELD_AFTER_BYTES: usize = 128 * 1024;

/// The queries for a page cut each route to this length.
const ROUTE_BYTES_IN_PAGE: usize = 1600;

pub struct Page {
    pub events: Vec<Arc<Event>>,
    /// If the page reached one of its limits, its last event. There may be more events beyond it.
    pub cut_at: Option<EventId>,
    /// The log's head when the page was read.
    pub head: EventId,
    /// A cursor below this has missed events of these feeds.
    pub watermark: EventId,
    /// The highest cursor that we can have handed out. A higher one is invalid.
    pub latest: EventId,
    /// The number of the last access change when the page was read. No event may be sent before the access
    /// cache has reached it.
    pub journal_number: i64,
}

/// An event that a page's query has found.
struct Found {
    id: EventId,
    /// `None` if the event is too large to come with that query.
    event: Option<Arc<Event>>,
    size: usize,
}

impl Page {
    /// For a forward page: it holds every event of its feeds up to this cursor.
    pub fn end(&self) -> EventId {
        self.cut_at.unwrap_or(self.head)
    }

    /// Fails if retention has removed any of these feeds' events after `cursor`.
    pub fn check_kept(&self, cursor: EventId) -> Result<()> {
        if cursor < self.watermark {
            return Err(Error::CursorExpired { oldest_available: self.watermark.into() });
        }
        Ok(())
    }

    /// Reads the row that `sql/and_last_row.sql` adds.
    fn set_last_row(&mut self, packed: &[u8]) -> Result<()> {
        let (journal_number, rest) = packed.split_first_chunk().ok_or_else(damaged)?;
        let (head, bounds) = rest.split_first_chunk().ok_or_else(damaged)?;
        self.journal_number = i64::from_be_bytes(*journal_number);
        self.head = Uuid::from_bytes(*head).into();
        self.set_bounds(bounds)
    }

    fn set_bounds(&mut self, packed: &[u8]) -> Result<()> {
        let ([watermark, latest], []) = packed.as_chunks() else { return Err(damaged()) };
        [self.watermark, self.latest] = [watermark, latest].map(|id| Uuid::from_bytes(*id).into());
        Ok(())
    }
}

/// The statement for a page of these feeds. `sql/read_log.sql` explains its parameters and its rows.
fn statement(feeds: &[Feed], newest_first: bool) -> &'static str {
    use FeedKind::{AboutGroup, Group, Organization, User};

    macro_rules! joined {
        ($($file:literal),+) => {
            concat!($(include_str!(concat!("sql/", $file)),)+ include_str!("sql/and_last_row.sql"))
        };
    }

    let kind = feeds.first().map(|feed| feed.kind);
    match (kind, newest_first) {
        (_, false) if feeds.len() > 1 => joined!("read_user_and_groups.sql", "and_recipients.sql"),
        (_, true) if feeds.len() > 1 => {
            joined!("read_user_and_groups_newest_first.sql", "and_recipients_newest_first.sql")
        }
        (None, _) => joined!("read_log.sql"),
        (Some(Organization), false) => joined!("read_organization.sql"),
        (Some(Organization), true) => joined!("read_organization_newest_first.sql"),
        (Some(User), false) => joined!("read_user.sql", "and_recipients.sql"),
        (Some(User), true) => {
            joined!("read_user_newest_first.sql", "and_recipients_newest_first.sql")
        }
        (Some(Group | AboutGroup), false) => joined!("read_group.sql", "and_recipients.sql"),
        (Some(Group | AboutGroup), true) => {
            joined!("read_group_newest_first.sql", "and_recipients_newest_first.sql")
        }
    }
}

/// Reads one feed, or the union of a user's feed and their groups' feeds. With no feeds it reads the
/// whole log, and only oldest first.
///
/// Its transaction ends with the connection's next use, which for a pooled one is its release.
pub async fn read(
    db: &mut PgConnection,
    server: ServerId,
    feeds: &[Feed],
    span: Span,
) -> Result<Page> {
    let statement = statement(feeds, span.newest_first);
    let mut keys = Vec::from_iter(feeds.iter().map(|feed| feed.key));
    // This feed is found through the index of the group feed, whose key is the complement of its own.
    if let [Feed { kind: FeedKind::AboutGroup, key }] = feeds {
        keys.insert(0, !key);
    }
    let mut transaction = db.begin_with(BEGIN).await?;
    // Summing sizes in SQL would make every read a third slower. Instead, the query returns only the
    // envelopes that are small enough for a full page of them to be safe. A second query fetches as many of
    // the large ones as fit.
    let max_small_bytes = 2 * span.max_bytes / span.max_events;
    let query = sqlx::query(statement).bind(&keys).bind(span.after).bind(span.before);
    let mut rows = query
        .bind(span.max_events as i64)
        .bind(max_small_bytes as i32)
        .bind(server)
        .fetch(&mut *transaction);

    let mut page = Page {
        events: Vec::with_capacity(span.max_events),
        cut_at: None,
        head: EventId::MIN,
        watermark: EventId::MIN,
        latest: EventId::MIN,
        journal_number: 0,
    };
    let mut found = Vec::with_capacity(span.max_events);
    let mut bytes_read = 0;
    while let Some(row) = rows.try_next().await? {
        let packed = row.try_get_unchecked(1)?;
        let Some(id) = row.try_get_unchecked(0)? else {
            page.set_last_row(packed)?;
            continue;
        };
        let size = route_column::size(packed).ok_or_else(damaged)?;
        let is_small = size <= max_small_bytes && packed.len() < ROUTE_BYTES_IN_PAGE;
        let envelope = row.try_get_unchecked::<Option<&str>, _>(2)?.filter(|_| is_small);
        let event = envelope.map(|envelope| decode(id, packed, envelope)).transpose()?;
        found.push(Found { id, event, size });
        yield_now_and_then(&mut bytes_read, envelope.map_or(0, str::len)).await;
    }
    drop(rows);

    // The events of further recipients come after the others, and an event may be among both.
    found.sort_by(|left, right| span.compare(left.id, right.id));
    found.dedup_by_key(|found| found.id);
    let mut large = Vec::new();
    let mut large_bytes = 0;
    for Found { id, event, size } in found {
        match event {
            Some(event) => page.events.push(event),
            None => {
                large.push(id);
                large_bytes += size;
            }
        }
        if page.events.len() + large.len() == span.max_events || large_bytes >= span.max_bytes {
            page.cut_at = Some(id);
            break;
        }
    }

    if !large.is_empty() {
        page.events.extend(events_by_id(&mut transaction, server, &large).await?);
        page.events.sort_by(|left, right| span.compare(left.id, right.id));
        // Retention may have removed some of them between the two queries, so the watermark is read again.
        let bounds = sqlx::query_scalar::<_, Vec<u8>>("select feedgate.bounds($1)").bind(&keys);
        page.set_bounds(&bounds.fetch_one(&mut *transaction).await?)?;
    }
    Ok(page)
}

/// Reads the events with these ids, in no particular order. An id that is not in the log is left out.
pub async fn events_by_id(
    db: &mut PgConnection,
    server: ServerId,
    ids: &[EventId],
) -> Result<Vec<Arc<Event>>> {
    let statement = "select e.* from unnest($1::uuid[]) wanted,
                     lateral (select id, route, envelope from feedgate.events where id = wanted offset 0) e
                     where feedgate.check_server($2)";
    let mut rows = sqlx::query(statement).bind(ids).bind(server).fetch(db);
    let mut events = Vec::with_capacity(ids.len());
    let mut bytes_read = 0;
    while let Some(row) = rows.try_next().await? {
        let packed: &[u8] = row.try_get(1)?;
        let envelope = row.try_get(2)?;
        events.push(decode(row.try_get(0)?, packed, envelope)?);
        yield_now_and_then(&mut bytes_read, packed.len() + envelope.len()).await;
    }
    Ok(events)
}

async fn yield_now_and_then(bytes_read: &mut usize, bytes: usize) {
    *bytes_read += bytes;
    if *bytes_read > YIELD_AFTER_BYTES {
        *bytes_read = 0;
        tokio::task::yield_now().await;
    }
}

#[inline]
fn decode(id: EventId, packed: &[u8], envelope: &str) -> Result<Arc<Event>> {
    Ok(Arc::new(Event::new(id, unpack(packed)?, envelope.into())))
}

#[inline]
pub(super) fn unpack(packed: &[u8]) -> Result<Route> {
    route_column::unpack(packed).ok_or_else(damaged)
}

pub(super) fn damaged() -> Error {
    sqlx::Error::Decode("a row of feedgate.events is not as the gateway wrote it".into()).into()
}
