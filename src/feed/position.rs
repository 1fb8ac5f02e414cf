//! The stored cursors from which one subscription resumes: its own unnamed position, its consumer's, or both.
//!
//! An unnamed position moves only over events that the client has confirmed. The socket sends a ping after
//! some events, and the client's pong confirms all of them. With `ON_RECEIPT`, the consumer's position moves
//! with it. Otherwise that one moves only when the application acknowledges.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use uuid::Uuid;

use super::consumer::{Acknowledgement, OpenConsumer};
use super::position_store::{PositionStore, TOUCH_INTERVAL};
use crate::event::EventId;

pub struct Position {
    store: Arc<PositionStore>,
    unnamed_key: Option<Uuid>,
    /// Boxed, because most subscriptions have none and there may be very many.
    consumer: Option<Box<OpenConsumer>>,
    acknowledgement: Acknowledgement,
    confirmed: EventId,
    /// The cursor that the unanswered ping will confirm. With no such ping, it equals `confirmed`.
    asked: EventId,
    /// Events have been sent since the last ping.
    has_unasked: bool,
    saved_at: Instant,
}

impl Position {
    /// `start` is the cursor after which the subscription's events begin.
    pub(super) fn new(
        store: &Arc<PositionStore>,
        unnamed_key: Option<Uuid>,
        mut consumer: Option<OpenConsumer>,
        acknowledgement: Acknowledgement,
        start: EventId,
    ) -> Self {
        store.in_use.fetch_add(1, Ordering::Relaxed);
        if let Some(consumer) = &mut consumer {
            consumer.note_sent(start);
        }
        Self {
            store: store.clone(),
            unnamed_key,
            consumer: consumer.map(Box::new),
            acknowledgement,
            confirmed: start,
            asked: start,
            has_unasked: false,
            saved_at: Instant::now(),
        }
    }

    fn consumer_key(&self) -> Option<Uuid> {
        self.consumer.as_ref().map(|consumer| consumer.key.position)
    }

    /// The keys of the rows that a confirmation moves.
    #[inline]
    fn confirmed_keys(&self) -> impl Iterator<Item = Uuid> + use<> {
        let is_on_receipt = self.acknowledgement == Acknowledgement::OnReceipt;
        self.unnamed_key.into_iter().chain(self.consumer_key().filter(|_| is_on_receipt))
    }

    #[inline]
    pub(super) fn note_sent(&mut self, last: EventId) {
        self.has_unasked = self.confirmed_keys().next().is_some();
        if let Some(consumer) = &mut self.consumer {
            consumer.note_sent(last);
        }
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
        if let Some(consumer) = &mut self.consumer
            && self.acknowledgement == Acknowledgement::Explicit
        {
            consumer.note_quiet(&self.store, cursor);
        }
    }

    /// Stores the positions again, for a server that may have missed the commits that created them.
    pub fn restore(&self) {
        if let Some(key) = self.unnamed_key {
            self.store.restore(key, false, self.confirmed);
        }
        if let Some(consumer) = &self.consumer {
            let cursor = match self.acknowledgement {
                Acknowledgement::Explicit => consumer.cursor,
                Acknowledgement::OnReceipt => self.confirmed,
            };
            self.store.restore(consumer.key.position, true, cursor);
        }
    }

    fn save(&mut self, cursor: EventId) {
        self.confirmed = cursor;
        self.saved_at = Instant::now();
        for key in self.confirmed_keys() {
            self.store.save(key, cursor);
        }
    }

    /// The client has closed its connection on purpose, so it will probably never ask for an unnamed position
    /// again. But a phone does the same when it suspends a page, so the position is still kept for a day.
    pub fn close(&self) {
        if let Some(key) = self.unnamed_key {
            self.store.save_now(key);
            self.store.close(key);
        }
    }

    /// An unnamed position is deleted when the client unsubscribes. A consumer's position is kept.
    pub(super) fn complete(self) {
        if let Some(key) = self.unnamed_key {
            self.store.delete(key);
        }
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        self.store.in_use.fetch_sub(1, Ordering::Relaxed);
        for key in self.unnamed_key.into_iter().chain(self.consumer_key()) {
            self.store.save_now(key);
        }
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
            let mut position = Position::new(
                &Arc::default(),
                Some(Uuid::nil()),
                None,
                Acknowledgement::Explicit,
                id(0),
            );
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
                        position.note_sent(id(tick));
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
