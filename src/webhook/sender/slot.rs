use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::auth::Grant;
use crate::event::EventId;
use crate::webhook::Webhook;

/// A webhook and its client's grant, as they stand.
#[derive(Clone)]
pub(super) struct Orders {
    pub webhook: Arc<Webhook>,
    /// `None` while the client is suspended.
    pub grant: Option<Grant>,
}

/// What has happened since a worker last looked.
#[derive(Default)]
pub(super) struct News {
    /// Since the worker caught up, none of its events lies at or before this cursor; some may after it.
    pub read_from: Option<EventId>,
    pub orders: Option<Orders>,
    pub must_stop: bool,
}

/// A worker's mailbox.
#[derive(Default)]
pub(super) struct Slot {
    news: Mutex<News>,
    pub bell: Notify,
}

impl Slot {
    pub fn take(&self) -> News {
        std::mem::take(&mut self.news.lock())
    }

    pub fn tell(&self, change: impl FnOnce(&mut News)) {
        change(&mut self.news.lock());
        self.bell.notify_one();
    }

    pub fn read_from(&self, cursor: EventId) {
        self.tell(|news| {
            news.read_from = Some(news.read_from.map_or(cursor, |earlier| earlier.min(cursor)))
        });
    }
}
