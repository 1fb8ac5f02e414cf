use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use parking_lot::Mutex;
use slab::Slab;

use super::Tail;

/// The open sockets and streams. They sleep until an event is theirs, or until this wakes them to
/// look again at their token and at the node's health.
#[derive(Default)]
pub struct Audience {
    seats: Mutex<Slab<(Option<i64>, Waker)>>,
    dismissed: AtomicBool,
}

/// A place in the audience, given up on drop.
pub struct Seat {
    tail: Arc<Tail>,
    index: usize,
}

impl Audience {
    /// Asks every socket and stream, present and future, to wind up.
    pub fn dismiss(&self) {
        self.dismissed.store(true, Ordering::Release);
        self.wake(|_| true);
    }

    #[inline]
    pub fn is_dismissed(&self) -> bool {
        self.dismissed.load(Ordering::Acquire)
    }

    /// Wakes the organizations whose feed key is `chosen`, and those who have not said whose they are.
    pub(super) fn wake(&self, chosen: impl Fn(i64) -> bool) {
        for (_, (organization, waker)) in self.seats.lock().iter() {
            if organization.is_none_or(&chosen) {
                waker.wake_by_ref();
            }
        }
    }
}

impl Seat {
    pub fn take(tail: Arc<Tail>, waker: Waker) -> Self {
        let index = tail.audience.seats.lock().insert((None, waker));
        Self { tail, index }
    }

    /// From now on, other organizations' changes do not wake this seat.
    pub fn assign(&self, organization_feed: i64) {
        self.tail.audience.seats.lock()[self.index].0 = Some(organization_feed);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.tail.audience.seats.lock().remove(self.index);
    }
}
