//! Keeps the events that share an order key in order.
//!
//! An event whose key has an attempt in flight waits here, in memory. If that attempt fails or takes long, the key
//! is *stuck*: its events go into a queue of rows in the database, so the worker can go on with other keys. Once
//! the first of them is settled, the key is *ready*, and its queue is loaded a few events at a time. The key
//! stops being stuck when its queue is found empty.

use std::collections::{BTreeSet, VecDeque};

use chrono::{DateTime, TimeDelta, Utc};

use super::in_flight::InFlight;
use crate::event::EventId;
use crate::webhook::send::job::{Job, Origin};
use crate::webhook::send::record::Record;

/// The most jobs that wait in memory: this many from the log, and about as many from queues.
const MAX_WAITING: usize = 128;
/// With this many stuck keys, no further event is read.
const MAX_STUCK_KEYS: usize = 10_000;
const KEYS_PER_LOAD: usize = 32;
/// A key becomes stuck if no more jobs can wait, and the oldest has waited this long for it.
const SLOW_AFTER: TimeDelta = TimeDelta::seconds(2);
/// Retention or an erasure can remove the delivery that a key waits for. So the keys are checked this often.
const CHECK_INTERVAL: TimeDelta = TimeDelta::seconds(30);

#[derive(Default)]
pub struct Order {
    /// Those of one key are in id order.
    waiting: VecDeque<Waiting>,
    stuck: BTreeSet<i64>,
    ready: VecDeque<i64>,
    /// The database has stuck keys from an earlier worker, and they have not been loaded yet.
    has_unknown_keys: bool,
    check_at: DateTime<Utc>,
}

struct Waiting {
    key: i64,
    job: Job,
    since: DateTime<Utc>,
}

impl Waiting {
    fn is_from_log(&self) -> bool {
        self.job.details.origin == Origin::Log
    }
}

pub enum Admission {
    Starts(Job),
    Waits,
    Queued(Record),
}

impl Order {
    pub fn new(has_unknown_keys: bool) -> Self {
        Self { has_unknown_keys, ..Self::default() }
    }

    /// Decides what happens to an event that was just read from the log.
    pub fn admit(&mut self, job: Job, in_flight: &InFlight, now: DateTime<Utc>) -> Admission {
        match job.details.order_key {
            Some(key) if self.stuck.contains(&key) => {
                Admission::Queued(Record::queued(job.details))
            }
            Some(key) if self.is_busy(key, in_flight) => {
                self.waiting.push_back(Waiting { key, job, since: now });
                Admission::Waits
            }
            _ => Admission::Starts(job),
        }
    }

    fn is_busy(&self, key: i64, in_flight: &InFlight) -> bool {
        in_flight.has_key(key) || self.waiting.iter().any(|waiting| waiting.key == key)
    }

    /// The place of the first waiting job whose turn has come.
    pub fn next_startable(&self, in_flight: &InFlight) -> Option<usize> {
        self.waiting.iter().position(|waiting| !in_flight.has_key(waiting.key))
    }

    pub fn take(&mut self, place: usize) -> Job {
        self.waiting.remove(place).expect("the place was just found").job
    }

    fn waiting_from_log(&self) -> impl Iterator<Item = &Waiting> {
        self.waiting.iter().filter(|waiting| waiting.is_from_log())
    }

    pub fn oldest_from_log(&self) -> Option<EventId> {
        self.waiting_from_log().map(|waiting| waiting.job.details.event_id).min()
    }

    pub fn has_room_to_read(&self) -> bool {
        self.waiting_from_log().count() < MAX_WAITING && self.stuck.len() < MAX_STUCK_KEYS
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.stuck.is_empty()
    }

    pub fn has_queue_to_load(&self) -> bool {
        !self.ready.is_empty() && self.waiting.len() - self.waiting_from_log().count() < MAX_WAITING
    }

    pub fn keys_to_load(&self) -> Vec<i64> {
        self.ready.iter().copied().take(KEYS_PER_LOAD).collect()
    }

    /// A key that is in none of the three lists stays ready.
    pub fn on_queues_loaded(
        &mut self,
        jobs: VecDeque<Job>,
        blocked: &[i64],
        emptied: &[i64],
        now: DateTime<Utc>,
    ) {
        let has_job = |key: &i64| jobs.iter().any(|job| job.details.order_key == Some(*key));
        self.ready.retain(|key| !has_job(key) && !blocked.contains(key) && !emptied.contains(key));
        for key in emptied {
            self.stuck.remove(key);
        }
        for job in jobs {
            let key = job.details.order_key.expect("it was loaded by its key");
            self.waiting.push_back(Waiting { key, job, since: now });
        }
    }

    /// The attempt with this key has settled its delivery, or could not be made.
    pub fn on_key_free(&mut self, key: i64, in_flight: &InFlight) {
        if self.stuck.contains(&key) && !self.is_busy(key, in_flight) && !self.ready.contains(&key)
        {
            self.ready.push_back(key);
        }
    }

    /// Takes the key's waiting jobs out of memory. Returns the rows for those that have none yet.
    pub fn make_stuck(&mut self, key: i64) -> Vec<Record> {
        self.stuck.insert(key);
        let (of_key, others): (VecDeque<_>, _) =
            self.waiting.drain(..).partition(|it| it.key == key);
        self.waiting = others;
        of_key
            .into_iter()
            .filter(Waiting::is_from_log)
            .map(|it| Record::queued(it.job.details))
            .collect()
    }

    /// The key that fills the memory for waiting jobs, and when it counts as slow.
    pub fn slow_key(&self) -> Option<(i64, DateTime<Utc>)> {
        let oldest = self
            .waiting_from_log()
            .next()
            .filter(|_| self.waiting_from_log().count() >= MAX_WAITING)?;
        Some((oldest.key, oldest.since + SLOW_AFTER))
    }

    /// Drops all waiting jobs. Returns the events that must be read from the log again.
    pub fn unload(&mut self, in_flight: &InFlight) -> Vec<EventId> {
        let mut events = Vec::new();
        for waiting in std::mem::take(&mut self.waiting) {
            if waiting.is_from_log() {
                events.push(waiting.job.details.event_id);
            }
            self.on_key_free(waiting.key, in_flight);
        }
        events
    }

    /// When the stuck keys must next be compared with the database.
    pub fn check_at(&self) -> Option<DateTime<Utc>> {
        (self.has_unknown_keys || !self.stuck.is_empty()).then_some(self.check_at)
    }

    pub fn check_now(&mut self) {
        self.check_at = DateTime::UNIX_EPOCH;
    }

    /// `stored` has each key with unsettled deliveries, and whether its first one can be sent.
    pub fn on_keys_checked(
        &mut self,
        stored: &[(i64, bool)],
        in_flight: &InFlight,
        now: DateTime<Utc>,
    ) {
        if std::mem::take(&mut self.has_unknown_keys) {
            self.stuck.extend(stored.iter().map(|(key, _)| *key));
        }
        let blocked = BTreeSet::from_iter(
            stored.iter().filter(|(_, is_ready)| !is_ready).map(|(key, _)| *key),
        );
        let is_ready = |key: &i64| !blocked.contains(key) && !self.is_busy(*key, in_flight);
        self.ready = self.stuck.iter().copied().filter(is_ready).collect();
        self.check_at = now + CHECK_INTERVAL;
    }
}
