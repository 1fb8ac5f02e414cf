//! Logging an outage once, instead of at every retry.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::infra::error::Result;

/// Logs work that is retried for ever: its first failure and its recovery, not each try between.
pub struct OutageLog {
    work: &'static str,
    is_failing: AtomicBool,
}

impl OutageLog {
    pub const fn new(work: &'static str) -> Self {
        Self { work, is_failing: AtomicBool::new(false) }
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    /// Passes `outcome` through. An answer such as "no such cursor" is not a failure.
    pub fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        let fault =
            outcome.as_ref().err().filter(|error| error.is_transient() || error.is_internal());
        match (fault, self.is_failing.swap(fault.is_some(), Ordering::Relaxed)) {
            (Some(error), false) if error.is_internal() => {
                tracing::error!(work = self.work, %error, "failing; retrying")
            }
            (Some(error), false) => tracing::warn!(work = self.work, %error, "failing; retrying"),
            (None, true) => tracing::info!(work = self.work, "working again"),
            _ => {}
        }
        outcome
    }
}
