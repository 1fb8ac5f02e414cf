//! This node's view of the log: one [`Follower`] reads it in order, and any number of [`Reader`]s
//! share what it read.
//!
//! Memory only caches the log's recent end. A reader that falls behind it reads the table and
//! rejoins, so nothing queues without bound and nothing is dropped.

mod audience;
mod fetch;
mod follower;
mod listener;
mod reader;
mod topic;
mod topics;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, oneshot};

pub use audience::{Audience, Seat};
pub use follower::Follower;
pub use listener::listen;
pub use reader::{Progress, Reader};

use crate::auth::Directory;
use crate::auth::journal::Changes;
use crate::db::{self, Streak};
use crate::error::{Error, Result};
use crate::event::{Event, EventId};
use crate::log::History;
use topics::Topics;

/// Access changes arrive with the poll, so after this long without one nothing more is sent.
const STALE_AFTER: Duration = Duration::from_secs(1);
/// After this long, clients are better off trying another node.
const LOST_AFTER: Duration = Duration::from_secs(10);
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Following,
    Stale,
    Lost,
}

/// The database's head at some moment after [`Tail::sync`] was called.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    pub head: EventId,
    /// No honest cursor lies past this one.
    pub latest: EventId,
}

/// What the tail has learned, in order, for consumers that do not follow one feed.
#[derive(Clone)]
pub enum Update {
    /// All the events after `after`, up to `upto`.
    Events {
        after: EventId,
        upto: EventId,
        events: Arc<[Arc<Event>]>,
    },
    /// The tail jumped, and some events went by unseen.
    Skipped,
    Changes(Arc<Changes>),
}

pub struct Tail {
    pub directory: Arc<Directory>,
    pub history: History,
    pub audience: Audience,
    topics: Topics,
    started: Instant,
    /// When the last good poll began, in milliseconds since `started`.
    polled_at: AtomicU64,
    polls: Streak,
    rewinds: AtomicU64,
    server_changes: AtomicU32,
    syncs: Mutex<Vec<oneshot::Sender<Result<Now>>>>,
    wake: Notify,
    updates: broadcast::Sender<Update>,
}

impl Tail {
    #[inline]
    pub fn health(&self) -> Health {
        self.health_since(self.polled_at.load(Ordering::Acquire))
    }

    /// Healthy, and the last poll did not fail.
    pub fn is_following(&self) -> bool {
        self.health() == Health::Following && !self.polls.is_failing()
    }

    #[inline]
    fn health_since(&self, polled_at: u64) -> Health {
        match self.started.elapsed().saturating_sub(Duration::from_millis(polled_at)) {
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

    /// Waits for a poll that begins after this call. The directory is then current.
    /// Callers that wait together share one poll.
    pub async fn sync(&self) -> Result<Now> {
        let (reply, answer) = oneshot::channel();
        self.syncs.lock().push(reply);
        self.wake.notify_one();
        let answer =
            async { answer.await.unwrap_or(Err(Error::Unavailable("This node is stopping."))) };
        db::within(SYNC_TIMEOUT, answer).await
    }

    /// Every event up to here has reached the topics.
    pub fn position(&self) -> EventId {
        self.topics.position()
    }

    pub fn updates(&self) -> broadcast::Receiver<Update> {
        self.updates.subscribe()
    }
}
