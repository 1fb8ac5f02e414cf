//! The open sockets and streams of this node.
//!
//! A connection sleeps until one of its feeds has an event. This list is how the node wakes it for
//! anything else: an access change, a change in the node's health, or a shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use foldhash::HashSet;
use parking_lot::Mutex;
use slab::Slab;

use crate::infra::metrics::METRICS;
use crate::journal::ChangeKey;

#[derive(Default)]
pub struct Connections {
    entries: Mutex<Slab<Entry>>,
    is_shutting_down: AtomicBool,
}

struct Entry {
    /// The changes that concern it. `None` until the connection has shown a token.
    change_keys: Option<[ChangeKey; 3]>,
    waker: Waker,
}

/// One connection's entry in the list. Dropping it removes the entry.
pub struct Registration {
    connections: Arc<Connections>,
    index: usize,
}

impl Connections {
    pub fn register(self: &Arc<Self>, waker: Waker) -> Registration {
        let index = self.entries.lock().insert(Entry { change_keys: None, waker });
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
        self.wake(|_| true);
    }

    /// Wakes the connections that these changes concern.
    pub fn wake_concerned(&self, changed: &HashSet<ChangeKey>) {
        self.wake(|entry| entry.change_keys.iter().flatten().any(|key| changed.contains(key)));
    }

    fn wake(&self, is_chosen: impl Fn(&Entry) -> bool) {
        for (_, entry) in self.entries.lock().iter().filter(|(_, entry)| is_chosen(entry)) {
            METRICS.connections_woken.inc();
            entry.waker.wake_by_ref();
        }
    }
}

impl Registration {
    /// From now on, these changes wake the connection. It must check its token once more after this call.
    pub fn set_change_keys(&self, keys: [ChangeKey; 3]) {
        self.connections.entries.lock()[self.index].change_keys = Some(keys);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.connections.entries.lock().remove(self.index);
    }
}
