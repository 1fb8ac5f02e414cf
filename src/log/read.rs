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

    fn set_bounds(&mut self, packed: &[u8]) -> Result<()> {
        let ([watermark, latest], []) = packed.as_chunks() else { return Err(damaged()) };
        [self.watermark, self.latest] = [watermark, latest].map(|id| Uuid::from_bytes(*id).into());
        Ok(())
    }
}

/// The statement for a page of these feeds. `sql/read_log.sql` explains its parameters and its rows.
fn statement(feeds: &[Feed], newest_first: bool) -> &'static str {
    use FeedKind::{AboutGroup, Group, Organization, User};

    let kind = feeds.first().map(|feed| feed.kind);
    match (kind, newest_first) {
        (_, false) if feeds.len() > 1 => include_str!("sql/read_user_and_groups.sql"),
        (_, true) if feeds.len() > 1 => include_str!("sql/read_user_and_groups_newest_first.sql"),
        (None, _) => include_str!("sql/read_log.sql"),
        (Some(Organization), false) => include_str!("sql/read_organization.sql"),
        (Some(Organization), true) => include_str!("sql/read_organization_newest_first.sql"),
        (Some(User), false) => include_str!("sql/read_user.sql"),
        (Some(User), true) => include_str!("sql/read_user_newest_first.sql"),
        (Some(Group | AboutGroup), false) => include_str!("sql/read_group.sql"),
        (Some(Group | AboutGroup), true) => include_str!("sql/read_group_newest_first.sql"),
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
    };
    let mut large = Vec::new();
    let mut large_bytes = 0;
    let mut bytes_read = 0;
    while let Some(row) = rows.try_next().await? {
        let packed = row.try_get_unchecked(1)?;
        // The last row is not an event. It has no id, and holds the log's head and the bounds.
        let Some(id) = row.try_get_unchecked(0)? else {
            let (head, bounds) = <[u8]>::split_first_chunk(packed).ok_or_else(damaged)?;
            page.head = Uuid::from_bytes(*head).into();
            page.set_bounds(bounds)?;
            continue;
        };
        if page.cut_at.is_some() {
            continue;
        }
        match row.try_get_unchecked(2)? {
            Some(envelope) => {
                page.events.push(decode(id, packed, envelope)?);
                yield_now_and_then(&mut bytes_read, envelope).await;
            }
            None => {
                let (_, envelope_bytes) = unpack(packed)?;
                large.push(id);
                large_bytes += envelope_bytes;
            }
        }
        let is_full =
            page.events.len() + large.len() == span.max_events || large_bytes >= span.max_bytes;
        page.cut_at = is_full.then_some(id);
    }
    drop(rows);

    if !large.is_empty() {
        page.events.extend(events_by_id(&mut transaction, server, &large).await?);
        page.events.sort_by(|left, right| {
            if span.newest_first { right.id.cmp(&left.id) } else { left.id.cmp(&right.id) }
        });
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
        let envelope = row.try_get(2)?;
        events.push(decode(row.try_get(0)?, row.try_get(1)?, envelope)?);
        yield_now_and_then(&mut bytes_read, envelope).await;
    }
    Ok(events)
}

async fn yield_now_and_then(bytes_read: &mut usize, envelope: &str) {
    *bytes_read += envelope.len();
    if *bytes_read > YIELD_AFTER_BYTES {
        *bytes_read = 0;
        tokio::task::yield_now().await;
    }
}

#[inline]
fn decode(id: EventId, packed: &[u8], envelope: &str) -> Result<Arc<Event>> {
    Ok(Arc::new(Event::new(id, unpack(packed)?.0, envelope.into())))
}

#[inline]
pub(super) fn unpack(packed: &[u8]) -> Result<(Route, usize)> {
    route_column::unpack(packed).ok_or_else(damaged)
}

fn damaged() -> Error {
    sqlx::Error::Decode("a row of feedgate.events is not as the gateway wrote it".into()).into()
}
