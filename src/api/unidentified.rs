//! The connections that have not shown a token yet. No caller's share covers them, so their number is
//! limited. To make room for a new one, the oldest connection of the address that has the most is closed.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::infra::budget::Owner;
use crate::infra::metrics::METRICS;

/// A connection is not closed before it is this old, so a rush of real clients only has to wait.
const GRACE: Duration = Duration::from_secs(1);
/// New connections wait behind a flood for as long as its connections stay. So each one that is closed
/// shortens the grace, down to this, until none has been closed for a while.
const SHORTEST_GRACE: Duration = Duration::from_millis(25);
const GRACE_FACTOR: f64 = 0.98;

pub struct Unidentified {
    room: Arc<Semaphore>,
    list: Mutex<List>,
}

struct List {
    /// Each address's connections, by their order of arrival.
    by_address: HashMap<Owner, BTreeMap<u64, Arrival>>,
    arrivals: u64,
    grace: Duration,
    last_closed_at: Instant,
}

struct Arrival {
    at: Instant,
    disconnect: CancellationToken,
}

/// One connection's entry. It is dropped when the connection shows a token, or ends.
pub struct UnidentifiedEntry {
    unidentified: Arc<Unidentified>,
    address: Owner,
    number: u64,
    _room: OwnedSemaphorePermit,
}

impl Unidentified {
    pub fn new(limit: usize) -> Arc<Self> {
        let list = List {
            by_address: HashMap::new(),
            arrivals: 0,
            grace: GRACE,
            last_closed_at: Instant::now(),
        };
        Arc::new(Self { room: Semaphore::new(limit).into(), list: Mutex::new(list) })
    }

    /// Waits for room. `disconnect` is cancelled if this connection is later chosen to be closed.
    pub async fn add(
        self: &Arc<Self>,
        address: IpAddr,
        disconnect: CancellationToken,
    ) -> UnidentifiedEntry {
        let room = match self.room.clone().try_acquire_owned() {
            Ok(room) => room,
            Err(_) => self.make_room().await,
        };
        let address = Owner::anonymous(address);
        let mut list = self.list.lock();
        list.arrivals += 1;
        let number = list.arrivals;
        list.by_address
            .entry(address)
            .or_default()
            .insert(number, Arrival { at: Instant::now(), disconnect });
        UnidentifiedEntry { unidentified: self.clone(), address, number, _room: room }
    }

    async fn make_room(&self) -> OwnedSemaphorePermit {
        let mut acquire = std::pin::pin!(self.room.clone().acquire_owned());
        loop {
            let wait = self.list.lock().close_one(Instant::now());
            if let Ok(room) = timeout(wait, &mut acquire).await {
                return room.expect("never closed");
            }
        }
    }
}

impl List {
    /// Closes a connection if one is old enough, and returns how long to wait before trying again.
    fn close_one(&mut self, now: Instant) -> Duration {
        if now - self.last_closed_at > GRACE {
            self.grace = GRACE;
        }
        let busiest = self.by_address.values_mut().max_by_key(|arrivals| arrivals.len());
        let Some(oldest) = busiest.and_then(BTreeMap::first_entry) else { return self.grace };
        let age = now - oldest.get().at;
        if age < self.grace {
            return self.grace - age;
        }
        METRICS.count_refusal("unidentified_connections");
        oldest.remove().disconnect.cancel();
        self.last_closed_at = now;
        self.grace = self.grace.mul_f64(GRACE_FACTOR).max(SHORTEST_GRACE);
        self.grace
    }
}

impl Drop for UnidentifiedEntry {
    fn drop(&mut self) {
        let by_address = &mut self.unidentified.list.lock().by_address;
        if let Some(arrivals) = by_address.get_mut(&self.address) {
            arrivals.remove(&self.number);
            if arrivals.is_empty() {
                by_address.remove(&self.address);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_loses_its_own_connections_ever_sooner_and_a_quiet_address_keeps_its_one() {
        let unidentified = Unidentified::new(1000);
        let quiet = CancellationToken::new();
        let flood = Vec::from_iter((0..500).map(|_| CancellationToken::new()));
        let mut entries = vec![unidentified.add([192, 0, 2, 1].into(), quiet.clone()).await];
        for disconnect in &flood {
            entries.push(unidentified.add([192, 0, 2, 2].into(), disconnect.clone()).await);
        }

        let mut list = unidentified.list.lock();
        let first_arrival = list.last_closed_at;
        list.close_one(first_arrival + GRACE / 2);
        assert!(!flood[0].is_cancelled());

        let later = Instant::now() + GRACE;
        for _ in 0..300 {
            list.close_one(later);
        }
        assert!(
            flood[..300].iter().all(CancellationToken::is_cancelled) && !flood[300].is_cancelled()
        );
        assert!(!quiet.is_cancelled());
        assert_eq!(list.grace, SHORTEST_GRACE);
        assert!(list.close_one(later + 2 * GRACE) > GRACE / 2);
    }
}
