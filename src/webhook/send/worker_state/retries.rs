//! What a worker knows of its attempts that are stored with a time: retries, redeliveries and pings.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};

use crate::webhook::send::job::{Job, Origin};

#[derive(Default)]
pub struct Retries {
    /// A few jobs that are due, and have been loaded. New pings come first.
    pub due: VecDeque<Job>,
    /// When the next job that has not been loaded is due.
    pub next_at: Option<DateTime<Utc>>,
    pub has_unloaded_ping: bool,
}

impl Retries {
    /// Notes that a job will be due at this time.
    pub fn note_due_at(&mut self, at: DateTime<Utc>) {
        self.next_at = Some(self.next_at.map_or(at, |next| next.min(at)));
    }

    /// Drops the loaded jobs. They will be loaded again.
    pub fn unload(&mut self, now: DateTime<Utc>) {
        self.has_unloaded_ping = self.has_ping();
        if !std::mem::take(&mut self.due).is_empty() {
            self.note_due_at(now);
        }
    }

    pub fn has_due(&self, now: DateTime<Utc>) -> bool {
        !self.due.is_empty() || self.next_at.is_some_and(|at| at <= now)
    }

    pub fn starts_with_ping(&self) -> bool {
        self.due.front().is_some_and(|job| job.details.origin == Origin::Ping)
    }

    pub fn has_ping(&self) -> bool {
        self.has_unloaded_ping || self.starts_with_ping()
    }
}
