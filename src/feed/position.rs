use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::PositionStore;
use crate::error::Result;
use crate::event::EventId;

/// A position in use is written this often even if it has not moved, so that it never counts as unused.
const TOUCH_INTERVAL: Duration = Duration::from_secs(86400);

pub enum PositionName {
    Consumer(String),
    /// The stock client sends the same operation id again when it reconnects.
    Operation(Uuid),
}

impl PositionName {
    pub(super) fn key(&self) -> String {
        match self {
            Self::Consumer(name) => format!("consumer {name}"),
            Self::Operation(id) => format!("operation {id}"),
        }
    }
}

/// Where a subscription resumes. It moves only over events that the client has confirmed.
pub struct Position {
    store: Arc<PositionStore>,
    key: Uuid,
    is_named: bool,
    confirmed: EventId,
    /// What the ping now on its way stands for; `confirmed` if there is none.
    asked: EventId,
    /// Events have been sent since the last ping.
    has_unasked: bool,
    saved_at: Instant,
}

impl Position {
    /// Fetches the position, or stores it at `start`.
    pub(super) async fn open(
        store: &Arc<PositionStore>,
        key: Uuid,
        name: &PositionName,
        start: EventId,
    ) -> Result<Self> {
        let is_named = matches!(name, PositionName::Consumer(_));
        let confirmed = store.open(key, is_named, start).await?;
        store.in_use.fetch_add(1, Ordering::Relaxed);
        let (store, saved_at) = (store.clone(), Instant::now());
        Ok(Self { store, key, is_named, confirmed, asked: confirmed, has_unasked: false, saved_at })
    }

    pub(super) fn confirmed(&self) -> EventId {
        self.confirmed
    }

    pub(super) fn note_sent(&mut self) {
        self.has_unasked = true;
    }

    pub fn needs_asking(&self) -> bool {
        self.has_unasked
    }

    /// A ping is going out, behind every event up to `sent`.
    pub fn ask(&mut self, sent: EventId) {
        (self.asked, self.has_unasked) = (sent, false);
    }

    /// The client has answered that ping.
    pub fn confirm(&mut self) {
        if self.asked > self.confirmed {
            self.save(self.asked);
        }
    }

    /// Moves over events that were not for this client, which need no confirming.
    pub fn keep_up(&mut self, cursor: EventId) {
        let is_settled = !self.has_unasked && self.asked == self.confirmed;
        if is_settled && cursor > self.confirmed {
            self.asked = cursor;
            self.save(cursor);
        } else if self.saved_at.elapsed() > TOUCH_INTERVAL {
            self.save(self.confirmed);
        }
    }

    /// Stores the position again, for a server that may have missed the commit that created it.
    pub fn restore(&self) {
        self.store.restore(self.key, self.is_named, self.confirmed);
    }

    fn save(&mut self, cursor: EventId) {
        (self.confirmed, self.saved_at) = (cursor, Instant::now());
        self.store.save(self.key, cursor);
    }

    pub(super) fn complete(self) {
        if !self.is_named {
            self.store.delete(self.key);
        }
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        self.store.in_use.fetch_sub(1, Ordering::Relaxed);
        self.store.hurry(self.key);
    }
}
