use std::sync::Arc;

use futures::TryStreamExt;
use sqlx::{Connection, PgConnection, Row};
use uuid::Uuid;

use super::route;
use crate::db::ServerId;
use crate::error::{Error, Result};
use crate::event::{Event, EventId, Feed, FeedKind, Route};

/// Left to statistics, the planner sorts a young partition or walks the primary key for a quiet feed.
/// The settings are local so that they reach no one else through a pooler.
const BEGIN: &str = "begin isolation level read committed read only;
    set local plan_cache_mode = force_generic_plan; set local jit = off;
    set local enable_seqscan = off; set local enable_bitmapscan = off; set local enable_sort = off;
    set local idle_in_transaction_session_timeout = '20s'";

/// Which events to read. Both cursors are exclusive.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub after: EventId,
    pub before: EventId,
    pub newest_first: bool,
    pub max_events: usize,
    /// A page of large events ends with the one that reaches this; no page has more than three times as much plus one envelope.
    pub max_bytes: usize,
}

impl Span {
    pub fn after(after: EventId, max_events: usize, max_bytes: usize) -> Self {
        Self { after, before: EventId::MAX, newest_first: false, max_events, max_bytes }
    }
}

pub struct Page {
    pub events: Vec<Arc<Event>>,
    /// Where the page hit one of its limits, if it did. The span may hold more beyond.
    pub cut_at: Option<EventId>,
    /// The log's head when the page was read.
    pub head: EventId,
    /// A cursor below this has missed events of these feeds.
    pub watermark: EventId,
    /// No honest cursor lies past this one.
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
            return Err(Error::CursorExpired { oldest_available: self.watermark });
        }
        Ok(())
    }

    fn set_bounds(&mut self, packed: &[u8]) -> Result<()> {
        let ([watermark, latest], []) = packed.as_chunks() else { return Err(damaged()) };
        [self.watermark, self.latest] = [watermark, latest].map(|id| Uuid::from_bytes(*id).into());
        Ok(())
    }
}

/// The rows of one feed. `= any(array[..])`, with the feed in ORDER BY, rules out the primary key.
macro_rules! of_feed {
    ($column:literal, $key:literal, $order:literal) => {
        concat!(
            "select id, route, envelope from feedgate.events where ",
            $column,
            " = any(array[",
            $key,
            "])
             and id > $2 and id < $3 order by ",
            $column,
            $order,
            ", id",
            $order,
            " limit $4"
        )
    };
}

/// A row for each event, without its envelope if that is larger than `$5`; then one with the bounds.
macro_rules! page {
    ($($rows:expr),+) => {
        concat!(
            "select id, route, case when octet_length(envelope) <= $5 then envelope end from (", $($rows),+, ") page
             union all select feedgate.head(), feedgate.bounds($1::bigint[]), '' where feedgate.check_server($6)"
        )
    };
}

macro_rules! statement {
    ($feeds:expr, $order:literal) => {
        match $feeds.iter().map(|feed| feed.kind).take(2).collect::<Vec<_>>()[..] {
            [] => page!("select id, route, envelope from feedgate.events where id > $2 and id < $3 order by id", $order, " limit $4"),
            [FeedKind::Organization] => page!(of_feed!("organization_feed", "($1::bigint[])[1]", $order)),
            [FeedKind::User] => page!(of_feed!("user_feed", "($1::bigint[])[1]", $order)),
            [FeedKind::Group | FeedKind::AboutGroup] => page!(of_feed!("group_feed", "($1::bigint[])[1]", $order)),
            _ => page!(
                "select found.* from (select id from (", of_feed!("user_feed", "($1::bigint[])[1]", $order), ") own
                 union select id from unnest(($1::bigint[])[2:]) feed, lateral (", of_feed!("group_feed", "feed", $order), ") shared
                 order by id", $order, " limit $4) chosen,
                 lateral (select id, route, envelope from feedgate.events where id = chosen.id offset 0) found"
            ),
        }
    };
}

/// Reads the whole log (no feeds), one feed, or the union of a user's feed and their groups'.
///
/// Its transaction ends with the connection's next use, which for a pooled one is its release.
pub async fn read(
    db: &mut PgConnection,
    server: ServerId,
    feeds: &[Feed],
    span: Span,
) -> Result<Page> {
    let statement =
        if span.newest_first { statement!(feeds, " desc") } else { statement!(feeds, "") };
    let mut keys = Vec::from_iter(feeds.iter().map(|feed| feed.key));
    if let [Feed { kind: FeedKind::AboutGroup, key }] = feeds {
        keys.insert(0, !key);
    }
    let mut transaction = db.begin_with(BEGIN).await?;
    // Counting bytes in SQL would add a third to every read. Instead, only envelopes so small that a
    // full page of them is safe come with their rows; the others are fetched next, as many as fit.
    let small = 2 * span.max_bytes / span.max_events;
    let query = sqlx::query(statement).bind(&keys).bind(span.after).bind(span.before);
    let mut rows =
        query.bind(span.max_events as i64).bind(small as i32).bind(server).fetch(&mut *transaction);

    let (events, nothing) = (Vec::with_capacity(span.max_events), EventId::MIN);
    let mut page =
        Page { events, cut_at: None, head: nothing, watermark: nothing, latest: nothing };
    let (mut large, mut large_bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        let (id, packed) = (row.try_get_unchecked(0)?, row.try_get_unchecked(1)?);
        match row.try_get_unchecked(2)? {
            Some("") => {
                page.head = id;
                page.set_bounds(packed)?;
                continue;
            }
            _ if page.cut_at.is_some() => continue,
            Some(envelope) => page.events.push(decode(id, packed, envelope)?),
            None => {
                large.push(id);
                large_bytes += unpack(packed)?.1;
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
        // Retention may have taken some of them in between.
        let bounds = sqlx::query_scalar::<_, Vec<u8>>("select feedgate.bounds($1)").bind(&keys);
        page.set_bounds(&bounds.fetch_one(&mut *transaction).await?)?;
    }
    Ok(page)
}

/// Those of `ids` that the log holds, in no particular order.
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
    while let Some(row) = rows.try_next().await? {
        events.push(decode(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?)?);
    }
    Ok(events)
}

#[inline]
fn decode(id: EventId, packed: &[u8], envelope: &str) -> Result<Arc<Event>> {
    Ok(Arc::new(Event::new(id, unpack(packed)?.0, envelope.into())))
}

#[inline]
pub(super) fn unpack(packed: &[u8]) -> Result<(Route, usize)> {
    route::unpack(packed).ok_or_else(damaged)
}

fn damaged() -> Error {
    sqlx::Error::Decode("a row of feedgate.events is not as the gateway wrote it".into()).into()
}
