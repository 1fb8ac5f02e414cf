//! The connections that have not shown a token yet. No caller's share pays for them, so their number is
//! limited. When there is no room for a new one, the oldest is closed: a real client shows its token quickly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::infra::metrics::METRICS;

/// A connection is not closed before it is this old, so a rush of real clients only has to wait.
const GRACE: Duration = Duration::from_secs(1);

pub struct Unidentified {
    room: Arc<Semaphore>,
    next_number: AtomicU64,
    /// By their order of arrival.
    open: Mutex<BTreeMap<u64, Arrival>>,
}

struct Arrival {
    at: Instant,
    disconnect: CancellationToken,
}

/// One connection's entry. It is dropped when the connection shows a token, or ends.
pub struct UnidentifiedEntry {
    list: Arc<Unidentified>,
    number: u64,
    _room: OwnedSemaphorePermit,
}

impl Unidentified {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            room: Semaphore::new(limit).into(),
            next_number: 0.into(),
            open: Mutex::default(),
        })
    }

    /// Waits for room. `disconnect` is cancelled if this connection is later chosen to be closed.
    pub async fn add(self: &Arc<Self>, disconnect: CancellationToken) -> UnidentifiedEntry {
        let mut acquire = std::pin::pin!(self.room.clone().acquire_owned());
        let mut wait = Duration::ZERO;
        if self.room.available_permits() == 0 {
            wait = self.close_oldest();
        }
        let room = loop {
            match timeout(wait, &mut acquire).await {
                Ok(room) => break room.expect("never closed"),
                Err(_) => wait = self.close_oldest(),
            }
        };
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.open.lock().insert(number, Arrival { at: Instant::now(), disconnect });
        UnidentifiedEntry { list: self.clone(), number, _room: room }
    }

    /// Closes the oldest connection if it is old enough, and returns how long to wait before trying again.
    fn close_oldest(&self) -> Duration {
        let mut open = self.open.lock();
        let Some(oldest) = open.first_entry() else { return GRACE };
        let age = oldest.get().at.elapsed();
        if age < GRACE {
            return GRACE - age;
        }
        METRICS.count_refusal("unidentified_connections");
        oldest.remove().disconnect.cancel();
        GRACE
    }
}

impl Drop for UnidentifiedEntry {
    fn drop(&mut self) {
        self.list.open.lock().remove(&self.number);
    }
}
