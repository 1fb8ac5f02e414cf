//! Writing a batch of events to the table, and giving them their ids.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{failover, partitions};
use crate::event::{Draft, Event, EventId, Route};
use crate::infra::db::{Database, Dedicated, ServerId};
use crate::infra::error::{Error, Result, sql_state};
use crate::infra::metrics::METRICS;

const APPEND_TIMEOUT: Duration = Duration::from_secs(10);

/// The id that an event has in the log.
#[derive(Debug, Clone, Copy, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    pub event_id: EventId,
    /// The idempotency key was known, and `eventId` is that of the first event.
    pub duplicate: bool,
}

/// A batch that this node has committed, for its own tail to use without reading it back.
pub struct Appended {
    pub server: ServerId,
    /// No event has a tick between this one and the batch.
    pub previous_tick: i64,
    /// The number of the last access change when the batch was appended.
    pub journal_number: i64,
    pub events: Vec<Arc<Event>>,
}

/// Appends batches, one at a time, on a connection of its own.
pub struct Appender {
    connection: Dedicated,
    node: String,
    appended: mpsc::Sender<Appended>,
}

/// For each event whose key was known, the first event's id.
type Originals = Vec<Option<EventId>>;

#[derive(Clone, Copy)]
struct Batch<'a> {
    server: ServerId,
    node: &'a str,
    drafts: &'a [Draft],
    outbox_rows: Option<&'a [i64]>,
}

/// What `feedgate.append_batch` returns.
#[derive(sqlx::FromRow)]
struct Outputs {
    previous: Option<i64>,
    base: Option<i64>,
    originals: Option<Originals>,
    journal: Option<i64>,
}

struct Assigned {
    previous_tick: i64,
    journal_number: i64,
    ids: Vec<Published>,
}

impl Appender {
    /// `node` goes out with each notification, so that this node can ignore its own.
    pub fn new(database: &Database, node: &str, appended: mpsc::Sender<Appended>) -> Self {
        let connection = Dedicated::new(database, APPEND_TIMEOUT);
        Self { connection, node: node.to_owned(), appended }
    }

    /// For other statements of the task that appends.
    pub fn connection(&mut self) -> &mut Dedicated {
        &mut self.connection
    }

    /// Commits a small write, which shows that an append could commit too.
    pub async fn probe(&mut self) -> Result<()> {
        let server = self.connection.database().server();
        self.connection
            .read_committed(async move |db| failover::record_clock_lead(db, server).await)
            .await
    }

    /// Commits all of `drafts` or none.
    ///
    /// After an error the outcome is unknown, and the caller must not simply try again.
    pub async fn append(&mut self, drafts: Vec<Draft>) -> Result<Vec<Published>> {
        self.append_to(self.connection.database().server(), drafts, None).await
    }

    /// As [`append`](Self::append), and in the same transaction deletes `outbox_rows`, which were read
    /// on `server`. If any of those is gone, nothing is appended and the answer is `Conflict`.
    pub async fn append_to(
        &mut self,
        server: ServerId,
        drafts: Vec<Draft>,
        outbox_rows: Option<&[i64]>,
    ) -> Result<Vec<Published>> {
        let batch = Batch { server, node: &self.node, drafts: &drafts, outbox_rows };
        let assigned =
            self.connection.run(async move |db| match call_append_batch(db, batch).await {
                Err(error) if error.has_sql_state(sql_state::CHECK_VIOLATION) => {
                    partitions::extend(db).await?;
                    call_append_batch(db, batch).await
                }
                outcome => outcome,
            });
        let Some(Assigned { previous_tick, journal_number, ids }) = assigned.await? else {
            return Err(Error::Conflict("These outbox rows were already taken.".into()));
        };
        let fresh = drafts.into_iter().zip(&ids).filter(|(_, id)| !id.duplicate);
        let events: Vec<_> =
            fresh.map(|(draft, id)| Arc::new(draft.with_id(id.event_id))).collect();
        METRICS.events_published.inc_by(events.len() as u64);
        for run in
            events.chunk_by(|left, right| left.route.organization == right.route.organization)
        {
            METRICS
                .organizations
                .get(&run[0].route.organization)
                .events_published
                .add(run.len() as u64);
        }
        // If the channel is full, the poller reads these events from the table instead.
        let _ = self.appended.try_send(Appended { server, previous_tick, journal_number, events });
        Ok(ids)
    }
}

/// Returns `None` if some of the batch's outbox rows were gone, in which case nothing was appended.
async fn call_append_batch(db: &mut PgConnection, batch: Batch<'_>) -> Result<Option<Assigned>> {
    fn column<'a, T>(drafts: &'a [Draft], pick: impl Fn(&'a Route) -> T) -> Vec<T> {
        drafts.iter().map(|draft| pick(&draft.route)).collect()
    }

    let Batch { server, node, drafts, outbox_rows } = batch;
    // The second half of a random UUID already has the variant bits that an id needs.
    let (_, random_half) = Uuid::new_v4().as_u64_pair();
    let has_keys = drafts.iter().any(|draft| draft.key.is_some());
    let mut recipient_events = Vec::new();
    let mut recipient_feeds = Vec::new();
    for (place, draft) in (1_i32..).zip(drafts) {
        recipient_feeds.extend_from_slice(draft.route.recipient_feeds());
        recipient_events.resize(recipient_feeds.len(), place);
    }
    let has_recipients = !recipient_feeds.is_empty();
    let query = sqlx::query_as(
        "call feedgate.append_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
                                    null, null, null, null)",
    )
    .bind(server)
    .bind(node)
    .bind(random_half.to_be_bytes())
    .bind(outbox_rows)
    .bind(has_keys.then(|| Vec::from_iter(drafts.iter().map(|draft| draft.key))))
    .bind(column(drafts, |route| route.organization_feed))
    .bind(column(drafts, |route| route.user_feed))
    .bind(column(drafts, |route| route.group_feed))
    .bind(column(drafts, |route| route.to_user))
    .bind(column(drafts, |route| route.to_group))
    .bind(column(drafts, |route| route.organization.as_str()))
    .bind(Vec::from_iter(drafts.iter().map(|draft| super::route_column::pack(&draft.route, draft.size()))))
    .bind(Vec::from_iter(drafts.iter().map(Draft::after_id)))
    .bind(has_recipients.then_some(recipient_events))
    .bind(has_recipients.then_some(recipient_feeds));
    // `fetch_all` reads on to the server's "ready", which only follows the commit.
    let Some(Outputs {
        previous: Some(previous_tick),
        base: Some(base),
        originals,
        journal: Some(journal_number),
    }) = query.fetch_all(db).await?.pop()
    else {
        return Ok(None);
    };

    let id = |index: usize| {
        let original = originals.as_ref().and_then(|originals| originals[index]);
        let assigned = EventId::from_tick(base + 1 + index as i64, random_half);
        Published { event_id: original.unwrap_or(assigned), duplicate: original.is_some() }
    };
    Ok(Some(Assigned { previous_tick, journal_number, ids: (0..drafts.len()).map(id).collect() }))
}
