//! The list of one webhook's attempts that are under way.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use crate::event::EventId;
use crate::webhook::send::job::{JobDetails, Origin};
use crate::webhook::send::record::Record;

/// A first attempt that takes longer than this is recorded as pending. A quicker one is written only once.
const PENDING_AFTER: TimeDelta = TimeDelta::milliseconds(500);

#[derive(Default)]
pub struct InFlight(Vec<Started>);

pub struct Started {
    pub details: JobDetails,
    /// The webhook's version when the attempt started.
    pub version: i32,
    /// It started during a hold.
    pub is_probe: bool,
    /// When it should be recorded as pending. `None` once it has a row.
    pending_at: Option<DateTime<Utc>>,
}

impl InFlight {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn details(&self) -> impl Iterator<Item = &JobDetails> {
        self.0.iter().map(|started| &started.details)
    }

    pub fn delivery_ids(&self) -> Vec<Uuid> {
        self.details().map(|details| details.delivery_id).collect()
    }

    pub fn has_key(&self, key: i64) -> bool {
        self.details().any(|details| details.order_key == Some(key))
    }

    pub fn add(&mut self, details: JobDetails, version: i32, is_probe: bool, now: DateTime<Utc>) {
        let pending_at = (details.origin == Origin::Log).then(|| now + PENDING_AFTER);
        self.0.push(Started { details, version, is_probe, pending_at });
    }

    pub fn remove(&mut self, delivery_id: Uuid) -> Started {
        let index = self.details().position(|details| details.delivery_id == delivery_id);
        self.0.swap_remove(index.expect("only an attempt that has started can end"))
    }

    pub fn oldest_from_log(&self) -> Option<EventId> {
        self.details().filter(|it| it.origin == Origin::Log).map(|it| it.event_id).min()
    }

    /// Gives the first attempt that has this order key a row in the key's queue.
    pub fn queue(&mut self, key: i64) -> Option<Record> {
        let started = self
            .0
            .iter_mut()
            .find(|it| it.details.order_key == Some(key) && it.details.origin == Origin::Log)?;
        started.details.origin = Origin::Row;
        started.pending_at = None;
        Some(Record::queued(started.details.clone()))
    }

    /// When [`take_pending_record`](Self::take_pending_record) next has a record.
    pub fn next_pending_at(&self) -> Option<DateTime<Utc>> {
        self.0.iter().filter_map(|started| started.pending_at).min()
    }

    /// Returns a pending record for one first attempt that has become slow. Each gets only one.
    pub fn take_pending_record(&mut self, now: DateTime<Utc>) -> Option<Record> {
        self.0.iter_mut().find_map(|started| {
            started.pending_at.take_if(|at| *at <= now)?;
            Some(Record::under_way(started.details.clone()))
        })
    }
}
