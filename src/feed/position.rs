//! A position is the stored cursor from which a subscription resumes.
//!
//! It moves only over events that the client has confirmed. The socket sends a ping after some events, and
//! the client's pong confirms all of them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::PositionStore;
use super::position_limits;
use super::position_table::NewPosition;
use crate::access::Grant;
use crate::event::EventId;
use crate::infra::db::Session;
use crate::infra::error::Result;

/// A position in use is written this often even if it has not moved, so that it never counts as unused.
const TOUCH_INTERVAL: Duration = Duration::from_secs(6 * 3600);

pub enum PositionName {
    Consumer(String),
    /// The id of the GraphQL operation. The `graphql-ws` library sends the same id again when it
    /// reconnects.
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

pub struct Position {
    store: Arc<PositionStore>,
    key: Uuid,
    is_named: bool,
    confirmed: EventId,
    /// The cursor that the unanswered ping will confirm. With no such ping, it equals `confirmed`.
    asked: EventId,
    /// Events have been sent since the last ping.
    has_unasked: bool,
    saved_at: Instant,
}

impl Position {
    /// Fetches the position, or stores it if the caller has room for it.
    pub(super) async fn open(
        store: &Arc<PositionStore>,
        session: &Session,
        caller: &Grant,
        mut position: NewPosition,
    ) -> Result<Self> {
        let NewPosition { key, is_named, .. } = position;
        if !is_named {
            position_limits::trim_unnamed_sometimes(session, caller).await;
        }
        // This runs twice for a new name.
        loop {
            if let Some(confirmed) = store.open(position.clone()).await? {
                return Ok(Self::new(store, key, is_named, confirmed));
            }
            Box::pin(position_limits::check_room_for_named(session, caller)).await?;
            position.may_create = true;
        }
    }

    fn new(store: &Arc<PositionStore>, key: Uuid, is_named: bool, confirmed: EventId) -> Self {
        store.in_use.fetch_add(1, Ordering::Relaxed);
        Self {
            store: store.clone(),
            key,
            is_named,
            confirmed,
            asked: confirmed,
            has_unasked: false,
            saved_at: Instant::now(),
        }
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

    /// Notes that a ping is being sent. Its answer will confirm every event up to `sent`.
    pub fn ask(&mut self, sent: EventId) {
        self.asked = sent;
        self.has_unasked = false;
    }

    /// The client has answered that ping.
    pub fn confirm(&mut self) {
        if self.asked > self.confirmed {
            self.save(self.asked);
        }
    }

    /// Moves the position to `cursor` if the client has confirmed all that it was sent. The events in
    /// between were not for this client, so they need no confirmation.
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
        self.confirmed = cursor;
        self.saved_at = Instant::now();
        self.store.save(self.key, cursor);
    }

    /// The client has closed its connection on purpose, so it will probably never ask for an unnamed position
    /// again. But a phone does the same when it suspends a page, so the position is still kept for a day.
    pub fn close(&self) {
        if !self.is_named {
            self.store.save_now(self.key);
            self.store.close(self.key);
        }
    }

    /// An unnamed position is deleted when the client unsubscribes. A consumer's position is kept.
    pub(super) fn complete(self) {
        if !self.is_named {
            self.store.delete(self.key);
        }
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        self.store.in_use.fetch_sub(1, Ordering::Relaxed);
        self.store.save_now(self.key);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    enum Message {
        Event(EventId),
        Ping,
    }

    fn id(tick: i64) -> EventId {
        EventId::from_tick(tick, 1 << 63)
    }

    #[test]
    fn a_position_never_passes_an_event_that_the_client_has_not_received() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut position = Position::new(&Arc::default(), Uuid::nil(), false, id(0));
            let mut tick = 0;
            let mut on_the_way = VecDeque::new();
            let mut is_ping_unanswered = false;

            // In the last steps nothing more is published, so the position can catch up.
            for step in 0..1000 {
                let confirmed_before = position.confirmed;
                match rng.u8(if step < 200 { 0..6 } else { 2..6 }) {
                    0 => {
                        tick += 1;
                        on_the_way.push_back(Message::Event(id(tick)));
                        position.note_sent();
                    }
                    // An event that the filter leaves out.
                    1 => tick += 1,
                    2 if position.needs_asking() && !is_ping_unanswered => {
                        position.ask(id(tick));
                        on_the_way.push_back(Message::Ping);
                        is_ping_unanswered = true;
                    }
                    3 => position.keep_up(id(tick)),
                    _ => {
                        if let Some(Message::Ping) = on_the_way.pop_front() {
                            position.confirm();
                            is_ping_unanswered = false;
                        }
                    }
                }
                assert!(position.confirmed >= confirmed_before, "seed {seed}");
                for message in &on_the_way {
                    assert!(
                        !matches!(message, Message::Event(id) if *id <= position.confirmed),
                        "seed {seed}"
                    );
                }
            }
            assert_eq!(position.confirmed, id(tick), "seed {seed}");
        }
    }
}
