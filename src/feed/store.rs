//! The positions table, written in batches by one task.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use crate::db::{Database, Dedicated, Streak};
use crate::error::{Error, Result};
use crate::event::EventId;

/// The positions of running subscriptions only matter if this node dies, and then a late one costs
/// duplicates, never events. So they are saved less often the more of them there are.
const MIN_SAVE_INTERVAL: Duration = Duration::from_millis(100);
const MAX_SAVE_INTERVAL: Duration = Duration::from_secs(10);
const SAVE_INTERVAL_PER_POSITION: Duration = Duration::from_millis(2);

#[derive(Default)]
pub struct PositionStore {
    pending: Mutex<Pending>,
    wake: Notify,
    /// How many positions are in use on this node.
    pub(super) in_use: AtomicU32,
}

/// Maps are ordered so that nodes lock rows in the same order.
#[derive(Default)]
struct Pending {
    opens: BTreeMap<Uuid, Open>,
    unhurried: BTreeMap<Uuid, EventId>,
    hurried: BTreeMap<Uuid, EventId>,
    deletes: Vec<Uuid>,
    flushes: Vec<oneshot::Sender<()>>,
}

struct Open {
    is_named: bool,
    start: EventId,
    replies: Vec<oneshot::Sender<Result<EventId>>>,
}

impl PositionStore {
    /// How often each client is asked to confirm: every second, or up to every five on a crowded node,
    /// where the answers would otherwise cost as much as the events.
    #[inline]
    pub fn confirm_interval(&self) -> Duration {
        Duration::from_millis(
            (3 * u64::from(self.in_use.load(Ordering::Relaxed))).clamp(1000, 5000),
        )
    }

    pub(super) async fn open(&self, key: Uuid, is_named: bool, start: EventId) -> Result<EventId> {
        let (reply, answer) = oneshot::channel();
        self.hurry(key);
        {
            let mut pending = self.pending.lock();
            let open =
                pending.opens.entry(key).or_insert(Open { is_named, start, replies: Vec::new() });
            open.start = open.start.min(start);
            open.replies.push(reply);
        }
        self.wake.notify_one();
        answer.await.unwrap_or(Err(Error::Unavailable("The position could not be stored.")))
    }

    pub(super) fn save(&self, key: Uuid, cursor: EventId) {
        raise(&mut self.pending.lock().unhurried, key, cursor);
    }

    /// Writes this position now, if it is waiting: its client may be about to ask another node for it.
    pub(super) fn hurry(&self, key: Uuid) {
        let mut pending = self.pending.lock();
        if let Some(cursor) = pending.unhurried.remove(&key) {
            raise(&mut pending.hurried, key, cursor);
            self.wake.notify_one();
        }
    }

    pub(super) fn delete(&self, key: Uuid) {
        self.pending.lock().deletes.push(key);
        self.wake.notify_one();
    }

    /// Resolves once the positions of the subscriptions dropped so far are committed.
    pub fn flush(&self) -> impl Future<Output = ()> + use<> {
        let (reply, answer) = oneshot::channel();
        self.pending.lock().flushes.push(reply);
        self.wake.notify_one();
        async move { answer.await.unwrap_or(()) }
    }

    pub async fn run(self: Arc<Self>, database: Database) {
        let mut connection = Dedicated::new(&database, Duration::from_secs(5));
        let (streak, mut saved_all_at) = (Streak::new("writing positions"), Instant::now());
        loop {
            let _ = timeout(MIN_SAVE_INTERVAL, self.wake.notified()).await;
            let mut batch = self.take(&mut saved_all_at);
            if batch.opens.is_empty() && batch.hurried.is_empty() && batch.deletes.is_empty() {
                continue;
            }
            if streak.note(connection.run(async |db| write(db, &mut batch).await).await).is_err() {
                self.put_back(batch);
                sleep(MIN_SAVE_INTERVAL).await;
            }
        }
    }

    fn take(&self, saved_all_at: &mut Instant) -> Pending {
        let mut pending = self.pending.lock();
        let mut batch = std::mem::take(&mut *pending);
        let interval = SAVE_INTERVAL_PER_POSITION * batch.unhurried.len() as u32;
        if saved_all_at.elapsed() >= interval.clamp(MIN_SAVE_INTERVAL, MAX_SAVE_INTERVAL) {
            *saved_all_at = Instant::now();
            for (key, cursor) in std::mem::take(&mut batch.unhurried) {
                raise(&mut batch.hurried, key, cursor);
            }
        }
        pending.unhurried = std::mem::take(&mut batch.unhurried);
        batch
    }

    /// Keeps the saves for the next try. Callers waiting to open are told to come back.
    fn put_back(&self, batch: Pending) {
        let mut pending = self.pending.lock();
        batch
            .hurried
            .into_iter()
            .for_each(|(key, cursor)| raise(&mut pending.hurried, key, cursor));
        pending.deletes.extend(batch.deletes);
        pending.flushes.extend(batch.flushes);
    }
}

fn raise(cursors: &mut BTreeMap<Uuid, EventId>, key: Uuid, cursor: EventId) {
    let held = cursors.entry(key).or_insert(cursor);
    *held = cursor.max(*held);
}

async fn write(db: &mut PgConnection, batch: &mut Pending) -> Result<()> {
    if !batch.hurried.is_empty() {
        let (keys, cursors): (Vec<Uuid>, Vec<EventId>) =
            batch.hurried.iter().map(|(k, c)| (*k, *c)).unzip();
        sqlx::query(include_str!("sql/save.sql"))
            .bind(keys)
            .bind(cursors)
            .execute(&mut *db)
            .await?;
    }
    if !batch.deletes.is_empty() {
        let delete = sqlx::query("delete from feedgate.positions where key = any($1)");
        delete.bind(&batch.deletes).execute(&mut *db).await?;
        batch.deletes.clear();
    }
    if !batch.opens.is_empty() {
        let stored: Vec<(Uuid, EventId)> = sqlx::query_as(include_str!("sql/open.sql"))
            .bind(Vec::from_iter(batch.opens.keys().copied()))
            .bind(Vec::from_iter(batch.opens.values().map(|open| open.start)))
            .bind(Vec::from_iter(batch.opens.values().map(|open| open.is_named)))
            .fetch_all(db)
            .await?;
        for (key, cursor) in stored {
            for reply in batch.opens.remove(&key).into_iter().flat_map(|open| open.replies) {
                let _ = reply.send(Ok(cursor));
            }
        }
    }
    Ok(())
}

pub async fn sweep(db: &mut PgConnection) -> Result<()> {
    sqlx::query(include_str!("sql/sweep.sql")).execute(db).await?;
    Ok(())
}
