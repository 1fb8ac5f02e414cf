//! How up to date this node is, and a way to wait until it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, oneshot};

use crate::infra::db::{self, OutageLog};
use crate::infra::error::{Error, Result};
use crate::journal::Changes;
use crate::log::Heads;
use crate::tail::NewEvents;

const STALE_AFTER: Duration = Duration::from_secs(1);
const LOST_AFTER: Duration = Duration::from_secs(10);
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Following,
    /// No poll has succeeded for a second. A token may have been revoked since, so no event is sent.
    Stale,
    /// No poll has succeeded for ten seconds. Clients are better off on another node.
    Lost,
}

/// What the node has learned, in order. It is for the webhook sender, which follows all feeds at once.
#[derive(Clone)]
pub enum Update {
    Events(NewEvents),
    /// The tail jumped, so some events went by unseen.
    Jumped,
    Changes(Arc<Changes>),
}

pub struct Status {
    started_at: Instant,
    /// When the last successful poll began, in milliseconds since `started_at`.
    polled_at: AtomicU64,
    waiting: Mutex<Vec<oneshot::Sender<Result<Heads>>>>,
    pub(super) outages: OutageLog,
    pub(super) poll_wanted: Notify,
    server_changes: AtomicU32,
    rewinds: AtomicU64,
    updates: broadcast::Sender<Update>,
}

/// A poll that has begun, and the callers of [`Status::sync`] that it will answer.
pub(super) struct RunningPoll {
    began_at: u64,
    waiting: Vec<oneshot::Sender<Result<Heads>>>,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            started_at: Instant::now(),
            polled_at: 0.into(),
            waiting: Mutex::default(),
            outages: OutageLog::new("following the log"),
            poll_wanted: Notify::new(),
            server_changes: 0.into(),
            rewinds: 0.into(),
            updates: broadcast::Sender::new(256),
        }
    }
}

impl Status {
    #[inline]
    pub fn health(&self) -> Health {
        self.health_since(self.polled_at.load(Ordering::Acquire))
    }

    /// Whether the node is healthy and its last poll succeeded.
    pub fn is_following(&self) -> bool {
        self.health() == Health::Following && !self.outages.is_failing()
    }

    #[inline]
    fn health_since(&self, polled_at: u64) -> Health {
        match self.started_at.elapsed().saturating_sub(Duration::from_millis(polled_at)) {
            age if age < STALE_AFTER => Health::Following,
            age if age < LOST_AFTER => Health::Stale,
            _ => Health::Lost,
        }
    }

    /// How many times the node has found another server: after a restart, a failover or a restore.
    #[inline]
    pub fn server_changes(&self) -> u32 {
        self.server_changes.load(Ordering::Acquire)
    }

    /// How many of those servers lacked events that this node had seen.
    #[inline]
    pub fn rewinds(&self) -> u64 {
        self.rewinds.load(Ordering::Acquire)
    }

    /// Waits for a poll that begins after this call, and returns what it found. The access cache is
    /// then current. Callers that wait together share one poll.
    pub async fn sync(&self) -> Result<Heads> {
        let (reply, answer) = oneshot::channel();
        self.waiting.lock().push(reply);
        self.ask_for_poll();
        let answer =
            async { answer.await.unwrap_or(Err(Error::Unavailable("This node is stopping."))) };
        db::within(SYNC_TIMEOUT, answer).await
    }

    pub fn updates(&self) -> broadcast::Receiver<Update> {
        self.updates.subscribe()
    }

    pub(super) fn ask_for_poll(&self) {
        self.poll_wanted.notify_one();
    }

    pub(super) fn announce(&self, update: Update) {
        // A node that sends no webhooks has no receiver.
        let _ = self.updates.send(update);
    }

    pub(super) fn count_server_change(&self) {
        self.server_changes.fetch_add(1, Ordering::Release);
    }

    pub(super) fn count_rewind(&self) {
        self.rewinds.fetch_add(1, Ordering::Release);
    }

    pub(super) fn begin_poll(&self) -> RunningPoll {
        let began_at = self.started_at.elapsed().as_millis() as u64;
        RunningPoll { began_at, waiting: std::mem::take(&mut self.waiting.lock()) }
    }

    /// Records a poll's outcome. Returns whether connections must be woken: to go on after a pause, or
    /// to close because the database is lost.
    pub(super) fn finish_poll(&self, poll: RunningPoll, outcome: Result<Heads>) -> bool {
        let must_wake = if outcome.is_ok() {
            // The earlier health is judged after the swap. A connection that paused just before the
            // swap is then sure to be woken.
            let previous = self.polled_at.swap(poll.began_at, Ordering::AcqRel);
            self.health_since(previous) != Health::Following
        } else {
            self.health() == Health::Lost
        };
        for reply in poll.waiting {
            let _ = reply.send(outcome.clone());
        }
        must_wake
    }
}
