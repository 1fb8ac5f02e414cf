//! The decisions of one webhook's worker, as a state machine with no I/O. [`worker`](super::worker) carries them out.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::in_flight::InFlight;
use super::job::Job;
use super::recorder::{Pause, Record, WebhookProgress};
use super::retries::Retries;
use crate::event::EventId;
use crate::webhook::delivery::Status;

const PAUSE_AFTER_FAILING: TimeDelta = TimeDelta::days(5);
/// How soon to ask again when the node as a whole may not send.
const RECHECK_AFTER: TimeDelta = TimeDelta::milliseconds(100);

/// How long a worker starts nothing, after an attempt that the node could not make.
const REST_AFTER_NODE_FAULT: TimeDelta = TimeDelta::seconds(1);

/// The parts of a webhook's configuration that decide when an attempt may start.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub version: i32,
    /// The webhook has a URL, and its client is not suspended.
    pub can_send: bool,
    /// An inactive webhook gets only pings and redeliveries.
    pub is_active: bool,
    pub max_in_flight: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Running,
    /// The worker has paused the webhook, and has not yet been given the version that says so.
    PausedItself,
    /// The worker starts nothing more, and ends when nothing is in flight.
    Stopping,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Behind,
    /// The reader reached the tail's cursor, and no event has matched since.
    CaughtUp,
}

/// Retries and first attempts take turns, so that neither can starve the other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Retry,
    FirstAttempt,
}

pub(super) enum Action {
    /// Read the log up to the next matching event, and report the outcome.
    ReadEvent,
    /// Load the due jobs other than those in flight, and report them.
    LoadRetries {
        is_active: bool,
        in_flight: Vec<Uuid>,
    },
    /// Make this attempt. It already counts as in flight.
    Send(Job),
    /// Wait for an attempt to finish or for the mailbox, but no longer than `until`.
    Wait {
        until: Option<DateTime<Utc>>,
    },
    Stop,
}

pub(super) struct WorkerState {
    webhook_id: Uuid,
    rules: Rules,
    mode: Mode,
    reading: Reading,
    next: Next,
    retries: Retries,
    in_flight: InFlight,
    progress: WebhookProgress,
    /// No attempt starts before this time.
    rests_until: DateTime<Utc>,
}

impl WorkerState {
    pub fn new(webhook_id: Uuid, rules: Rules, progress: WebhookProgress) -> Self {
        Self {
            webhook_id,
            rules,
            mode: Mode::Running,
            reading: Reading::Behind,
            next: Next::Retry,
            retries: Retries::default(),
            in_flight: InFlight::default(),
            progress,
            rests_until: DateTime::<Utc>::MIN_UTC,
        }
    }

    /// `node_may_send` is asked only when there is an attempt to make.
    pub fn next_action(
        &mut self,
        now: DateTime<Utc>,
        node_may_send: impl FnOnce() -> bool,
    ) -> Action {
        if self.mode == Mode::Stopping && self.is_idle() {
            return Action::Stop;
        }
        let may_start = self.mode != Mode::Stopping
            && self.rules.can_send
            && self.in_flight.count() < self.rules.max_in_flight;
        if !may_start {
            return self.wait(None);
        }
        let has_events = self.is_active() && self.reading == Reading::Behind;
        let has_retries = self.retries.has_due(now);
        if !has_events && !has_retries {
            return self.wait(self.retries.next_at);
        }
        if now < self.rests_until {
            return self.wait(Some(self.rests_until));
        }
        if !node_may_send() {
            return self.wait(Some(now + RECHECK_AFTER));
        }

        if has_events && (self.next == Next::FirstAttempt || !has_retries) {
            self.next = Next::Retry;
            return Action::ReadEvent;
        }
        let Some(job) = self.retries.due.pop_front() else {
            return Action::LoadRetries {
                is_active: self.is_active(),
                in_flight: self.in_flight.delivery_ids(),
            };
        };
        self.next = Next::FirstAttempt;
        self.in_flight.add_retry(&job);
        Action::Send(job)
    }

    fn wait(&self, until: Option<DateTime<Utc>>) -> Action {
        Action::Wait {
            until: [until, self.in_flight.next_pending_at()].into_iter().flatten().min(),
        }
    }

    fn is_active(&self) -> bool {
        self.rules.is_active && self.mode != Mode::PausedItself
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.count() == 0
    }

    pub fn is_caught_up(&self) -> bool {
        self.reading == Reading::CaughtUp
    }

    /// `has_retries` says that the database holds jobs for this webhook.
    pub fn on_config(&mut self, rules: Rules, has_retries: bool, now: DateTime<Utc>) {
        self.retries.unload(now);
        if has_retries {
            self.retries.note_due_at(now);
        }
        if rules.version != self.rules.version {
            self.progress.failing_since = None;
            if self.mode == Mode::PausedItself {
                self.mode = Mode::Running;
            }
        }
        self.rules = rules;
    }

    pub fn on_stop(&mut self) {
        self.mode = Mode::Stopping;
    }

    pub fn on_new_events(&mut self) {
        self.reading = Reading::Behind;
    }

    pub fn on_caught_up(&mut self) {
        self.reading = Reading::CaughtUp;
    }

    /// Retention has removed events up to this cursor before they were sent.
    pub fn on_events_missed(&mut self, oldest_available: EventId) {
        self.progress.missed_events_before =
            Some(oldest_available.time() + TimeDelta::milliseconds(1));
    }

    pub fn on_retries_loaded(&mut self, retries: Retries) {
        self.retries = retries;
    }

    pub fn on_first_attempt(&mut self, job: &Job, now: DateTime<Utc>) {
        self.in_flight.add_first_attempt(job, now);
    }

    /// Notes the end of an attempt that started under `version`. `is_gone` is for the answer 410 Gone.
    /// Returns the pause to store, if the webhook is to be paused.
    pub fn on_attempt_finished(
        &mut self,
        record: &Record,
        version: i32,
        is_gone: bool,
        now: DateTime<Utc>,
    ) -> Option<Pause> {
        self.in_flight.remove(record.delivery_id);
        if let Some(at) = record.next_attempt_at {
            self.retries.note_due_at(at);
        }
        if record.status == Status::Delivered {
            self.progress.last_success_at = Some(now);
            self.progress.failing_since = None;
            return None;
        }
        let reason = if is_gone {
            "The endpoint answered 410 Gone."
        } else if now - *self.progress.failing_since.get_or_insert(now) >= PAUSE_AFTER_FAILING {
            "Every attempt has failed for five days."
        } else {
            return None;
        };
        // An answer from before an edit says nothing about the webhook as it is now.
        if version != self.rules.version || !self.is_active() {
            return None;
        }
        if self.mode == Mode::Running {
            self.mode = Mode::PausedItself;
        }
        self.retries.unload(now);
        Some(Pause { webhook_id: self.webhook_id, version, reason })
    }

    /// Notes an attempt that the node could not make. A retry is loaded again. For a first attempt, this
    /// returns the event, which the worker must read again.
    pub fn on_attempt_not_made(
        &mut self,
        delivery_id: Uuid,
        now: DateTime<Utc>,
    ) -> Option<EventId> {
        self.rests_until = now + REST_AFTER_NODE_FAULT;
        let event = self.in_flight.remove(delivery_id);
        match event {
            Some(_) => self.reading = Reading::Behind,
            None => self.retries.note_due_at(now),
        }
        event
    }

    /// Frees the memory of the retries that are loaded. They will be loaded again.
    pub fn unload_retries(&mut self, now: DateTime<Utc>) {
        self.retries.unload(now);
    }

    pub fn in_flight(&self) -> &InFlight {
        &self.in_flight
    }

    /// The record of a first attempt that is slow enough to be shown as pending.
    pub fn take_pending_record(&mut self, now: DateTime<Utc>) -> Option<Record> {
        self.in_flight.take_pending_record(self.webhook_id, now)
    }

    /// The cursor that was last given to the recorder.
    pub fn saved_cursor(&self) -> EventId {
        self.progress.cursor
    }

    /// The progress to store, now that the reader has come to `read_to`.
    ///
    /// Its cursor stops before the oldest first attempt in flight. If this node dies, the node that
    /// takes over makes that attempt again. The reader is further back if an attempt could not be made.
    pub fn progress(&mut self, read_to: EventId) -> WebhookProgress {
        let before_in_flight = self.in_flight.oldest_first_attempt().map(EventId::just_before);
        self.progress.cursor = before_in_flight.map_or(read_to, |cursor| cursor.min(read_to));
        self.progress
    }
}

#[cfg(test)]
mod tests;
