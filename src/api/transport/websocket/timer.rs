//! A socket's one timer.
//!
//! Polling tokio's timer costs a cache miss for every event sent. So it is polled only after it has been set,
//! which is enough because a socket's waker never changes.

use std::pin::Pin;
use std::task::Context;

use tokio::time::{Instant, Sleep, sleep_until};

pub struct Timer {
    timer: Pin<Box<Sleep>>,
    due_at: Instant,
    is_watched: bool,
}

impl Timer {
    pub fn new(due_at: Instant) -> Self {
        Self { timer: Box::pin(sleep_until(due_at)), due_at, is_watched: false }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.due_at
    }

    pub fn set(&mut self, due_at: Instant) {
        self.due_at = due_at;
        self.is_watched = false;
    }

    pub fn set_no_later_than(&mut self, due_at: Instant) {
        if due_at < self.due_at {
            self.set(due_at);
        }
    }

    /// Makes sure that the task is woken when the timer is due.
    pub fn watch(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_watched, true) {
            self.timer.as_mut().reset(self.due_at);
            if Pin::new(&mut tokio::task::unconstrained(&mut self.timer)).poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
    }
}
