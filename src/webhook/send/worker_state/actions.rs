//! What a [`WorkerState`](super::WorkerState) is told, and what it asks for.

use std::collections::VecDeque;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::webhook::OrderKey;
use crate::webhook::send::job::Job;

/// The parts of a webhook's configuration that decide when an attempt may start.
#[derive(Clone)]
pub struct Rules {
    pub version: i32,
    /// The version at which `retry_schedule` or `order_by` last changed.
    pub schedule_version: i32,
    /// The client is not suspended.
    pub has_grant: bool,
    pub has_url: bool,
    /// An inactive webhook gets only pings and redeliveries.
    pub is_active: bool,
    pub max_in_flight: usize,
    pub rate_per_second: Option<i32>,
    pub order_by: OrderKey,
    pub retry_schedule: Vec<i32>,
}

pub enum Action {
    /// Read the log up to the next matching event, and report the outcome.
    ReadEvent,
    /// The same for a paused webhook. The event is only looked at.
    LookAhead,
    /// Report what was loaded, or that it failed.
    Load(Load),
    /// Make this attempt. It already counts as in flight.
    Send(Job),
    /// Wait for an attempt to finish or for the mailbox, but no longer than `until`.
    Wait {
        until: Option<DateTime<Utc>>,
    },
    Stop,
}

pub enum Load {
    Retries(WantedRetries),
    /// The first events in the queues of these order keys.
    Queued {
        keys: Vec<i64>,
    },
    Bulk {
        in_flight: Vec<Uuid>,
        may_resend: bool,
    },
    /// The order keys that have unsettled deliveries.
    StuckKeys,
    /// Apply the retry policy and the order to the next deliveries after this one.
    Reschedule {
        after: Uuid,
    },
}

pub struct WantedRetries {
    pub is_active: bool,
    pub in_flight: Vec<Uuid>,
    /// One is enough.
    pub is_for_probe: bool,
    /// In the order of their events, and not of the times at which they became due.
    pub is_oldest_first: bool,
}

pub enum Loaded {
    /// `next_at` and `has_ping` tell of those that were not loaded.
    Retries {
        due: VecDeque<Job>,
        next_at: Option<DateTime<Utc>>,
        has_ping: bool,
    },
    /// A `blocked` key waits for a retry, and an `emptied` one has no deliveries left.
    Queued {
        jobs: VecDeque<Job>,
        blocked: Vec<i64>,
        emptied: Vec<i64>,
    },
    Bulk {
        jobs: VecDeque<Job>,
        has_more: bool,
    },
    /// Each with whether its first delivery can be sent now.
    StuckKeys(Vec<(i64, bool)>),
    /// `last` is `None` once all have been looked at.
    Rescheduled {
        last: Option<Uuid>,
        dead_letters: u32,
    },
}
