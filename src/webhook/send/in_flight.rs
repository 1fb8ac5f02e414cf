//! The list of one webhook's attempts that are under way. No I/O.

use chrono::{DateTime, TimeDelta, Utc};
use compact_str::CompactString;
use uuid::Uuid;

use super::job::Job;
use super::recorder::Record;
use crate::event::EventId;
use crate::webhook::delivery::Status;

/// A first attempt that takes longer than this is recorded as pending. A quicker one is written only once.
const PENDING_AFTER: TimeDelta = TimeDelta::milliseconds(500);

#[derive(Default)]
pub(super) struct InFlight(Vec<Entry>);

struct Entry {
    delivery_id: Uuid,
    /// `None` for a retry, a redelivery or a ping, which already has a row in `deliveries`.
    first_attempt: Option<FirstAttempt>,
}

struct FirstAttempt {
    event_id: EventId,
    event_type: CompactString,
    /// When it should be recorded as pending. `None` once it has been.
    pending_at: Option<DateTime<Utc>>,
}

impl InFlight {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn delivery_ids(&self) -> Vec<Uuid> {
        self.0.iter().map(|entry| entry.delivery_id).collect()
    }

    pub fn add_first_attempt(&mut self, job: &Job, now: DateTime<Utc>) {
        let first = FirstAttempt {
            event_id: job.event_id,
            event_type: job.event_type().into(),
            pending_at: Some(now + PENDING_AFTER),
        };
        self.0.push(Entry { delivery_id: job.delivery_id, first_attempt: Some(first) });
    }

    pub fn add_retry(&mut self, job: &Job) {
        self.0.push(Entry { delivery_id: job.delivery_id, first_attempt: None });
    }

    /// Returns its event, if it was a first attempt.
    pub fn remove(&mut self, delivery_id: Uuid) -> Option<EventId> {
        let index = self.0.iter().position(|entry| entry.delivery_id == delivery_id)?;
        Some(self.0.swap_remove(index).first_attempt?.event_id)
    }

    pub fn oldest_first_attempt(&self) -> Option<EventId> {
        self.0.iter().filter_map(|entry| Some(entry.first_attempt.as_ref()?.event_id)).min()
    }

    /// When [`take_pending_record`](Self::take_pending_record) next has a record.
    pub fn next_pending_at(&self) -> Option<DateTime<Utc>> {
        self.0.iter().filter_map(|entry| entry.first_attempt.as_ref()?.pending_at).min()
    }

    /// Returns a pending record for one first attempt that has become slow. Each gets only one.
    pub fn take_pending_record(&mut self, webhook_id: Uuid, now: DateTime<Utc>) -> Option<Record> {
        self.0.iter_mut().find_map(|entry| {
            let first = entry.first_attempt.as_mut()?;
            first.pending_at.take_if(|at| *at <= now)?;
            Some(Record {
                delivery_id: entry.delivery_id,
                webhook_id,
                event_id: first.event_id,
                event_type: first.event_type.clone(),
                status: Status::Pending,
                next_attempt_at: None,
                attempt: None,
            })
        })
    }
}
