//! The open sockets and streams of this node.
//!
//! A connection sleeps until one of its feeds has an event. This list is how the node wakes it for
//! anything else: an access change, a change in the node's health, or a shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;
use slab::Slab;

#[derive(Default)]
pub struct Connections {
    entries: Mutex<Slab<Entry>>,
    is_shutting_down: AtomicBool,
}

struct Entry {
    /// The key of its organization's feed. `None` until the connection has shown a token.
    organization: Option<i64>,
    waker: Waker,
}

/// One connection's entry in the list. Dropping it removes the entry.
pub struct Registration {
    connections: Arc<Connections>,
    index: usize,
}

impl Connections {
    pub fn register(self: &Arc<Self>, waker: Waker) -> Registration {
        let index = self.entries.lock().insert(Entry { organization: None, waker });
        Registration { connections: self.clone(), index }
    }

    /// Asks every connection to close, including any that opens later.
    pub fn begin_shutdown(&self) {
        self.is_shutting_down.store(true, Ordering::Release);
        self.wake_all();
    }

    #[inline]
    pub fn is_shutting_down(&self) -> bool {
        self.is_shutting_down.load(Ordering::Acquire)
    }

    pub fn wake_all(&self) {
        self.wake_organizations(|_| true);
    }

    /// Wakes the connections of the chosen organizations, and those that have no organization yet.
    pub fn wake_organizations(&self, is_chosen: impl Fn(i64) -> bool) {
        for (_, entry) in self.entries.lock().iter() {
            if entry.organization.is_none_or(&is_chosen) {
                entry.waker.wake_by_ref();
            }
        }
    }
}

impl Registration {
    /// From now on, the changes of other organizations do not wake this connection.
    pub fn set_organization(&self, feed_key: i64) {
        self.connections.entries.lock()[self.index].organization = Some(feed_key);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.connections.entries.lock().remove(self.index);
    }
}
