use std::pin::Pin;
use std::task::Context;

use tokio::time::{Instant, Sleep, sleep_until};

/// A socket's one timer. Polling tokio's costs a cache miss on every delivery, so that is done only
/// after it has been set; the socket's waker never changes.
pub struct Alarm {
    timer: Pin<Box<Sleep>>,
    moment: Instant,
    is_watched: bool,
}

impl Alarm {
    pub fn new(moment: Instant) -> Self {
        Self { timer: Box::pin(sleep_until(moment)), moment, is_watched: false }
    }

    pub fn has_rung(&self, now: Instant) -> bool {
        now >= self.moment
    }

    pub fn set(&mut self, moment: Instant) {
        (self.moment, self.is_watched) = (moment, false);
    }

    /// Brings it forward to `moment`, if it is set for later.
    pub fn ring_by(&mut self, moment: Instant) {
        if moment < self.moment {
            self.set(moment);
        }
    }

    /// Has the task woken when it rings.
    pub fn watch(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_watched, true) {
            self.timer.as_mut().reset(self.moment);
            if Pin::new(&mut tokio::task::unconstrained(&mut self.timer)).poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
    }
}
