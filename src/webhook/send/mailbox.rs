//! How the other tasks of the sender talk to a worker.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::event::EventId;
use crate::webhook::Webhook;

/// What has happened since the worker last looked.
#[derive(Default)]
pub(super) struct Updates {
    /// There may be new events for the worker after this cursor. A worker that had caught up can skip
    /// to it, because the events in between were not for its webhook.
    pub events_after: Option<EventId>,
    /// The webhook as it is now. It also comes when its client has changed, and after an erasure.
    pub config: Option<Arc<Webhook>>,
    pub must_stop: bool,
}

#[derive(Default)]
pub(super) struct Mailbox {
    updates: Mutex<Updates>,
    pub notify: Notify,
}

impl Mailbox {
    /// A worker that is behind anyway leaves `events_after` here, and so is not woken for each further event.
    pub fn take(&self, is_caught_up: bool) -> Updates {
        let mut left = self.updates.lock();
        let mut taken = std::mem::take(&mut *left);
        if !is_caught_up {
            left.events_after = taken.events_after.take();
        }
        taken
    }

    pub fn send_events_after(&self, cursor: EventId) {
        let mut updates = self.updates.lock();
        let earlier = updates.events_after;
        updates.events_after = Some(earlier.map_or(cursor, |earlier| earlier.min(cursor)));
        if earlier.is_none() {
            self.notify.notify_one();
        }
    }

    /// Events up to `matched_to` were matched under the earlier configuration.
    pub fn send_config(&self, config: Arc<Webhook>, matched_to: EventId) {
        self.send(|updates| {
            updates.events_after.get_or_insert(matched_to);
            updates.config = Some(config);
        });
    }

    pub fn send_stop(&self) {
        self.send(|updates| updates.must_stop = true);
    }

    fn send(&self, change: impl FnOnce(&mut Updates)) {
        change(&mut self.updates.lock());
        self.notify.notify_one();
    }
}
