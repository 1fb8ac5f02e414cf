//! What a worker knows of its attempts that are stored as rows: retries, redeliveries and pings. No I/O.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};

use super::job::Job;

#[derive(Default)]
pub(super) struct Retries {
    /// A few jobs that are due, and have been loaded.
    pub due: VecDeque<Job>,
    /// When the next job that has not been loaded is due.
    pub next_at: Option<DateTime<Utc>>,
}

impl Retries {
    /// Notes that a job will be due at this time.
    pub fn note_due_at(&mut self, at: DateTime<Utc>) {
        self.next_at = Some(self.next_at.map_or(at, |next| next.min(at)));
    }

    /// Drops the loaded jobs, which a change may have outdated. They will be loaded again.
    pub fn unload(&mut self, now: DateTime<Utc>) {
        if !std::mem::take(&mut self.due).is_empty() {
            self.note_due_at(now);
        }
    }

    pub fn has_due(&self, now: DateTime<Utc>) -> bool {
        !self.due.is_empty() || self.next_at.is_some_and(|at| at <= now)
    }
}
