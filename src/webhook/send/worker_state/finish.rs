//! What the end of an attempt means for its delivery, its order key and the webhook.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::endpoint::Change;
use super::in_flight::Started;
use super::state::{Mode, Turn, WorkerState};
use crate::webhook::delivery::Status;
use crate::webhook::send::job::Origin;
use crate::webhook::send::outcome::{Finished, Outcome};
use crate::webhook::send::record::{Pause, Record};

const PAUSE_AFTER_FAILING: TimeDelta = TimeDelta::days(5);
/// A request for a wait that comes this soon after a success is taken for a rate limit.
const RATE_LIMIT_WITHIN: TimeDelta = TimeDelta::seconds(10);
/// How long a worker starts nothing, after an attempt that the node could not make.
const REST_AFTER_NODE_FAULT: TimeDelta = TimeDelta::seconds(1);

impl WorkerState {
    /// Returns the delivery's new status.
    pub fn on_attempt_finished(&mut self, finished: Finished, now: DateTime<Utc>) -> Status {
        let mut started = self.in_flight.remove(finished.delivery_id);
        let is_given_up = started.details.order_key.is_some()
            && finished.outcome.is_endpoint_failure()
            && self.endpoint.should_give_up_on(finished.delivery_id);
        started.details.is_last_chance |= is_given_up;
        let is_excused = !is_given_up && self.is_excused(&started, &finished.outcome, now);
        self.newly_queued = 0;
        self.update_endpoint(&started, &finished.outcome, now);
        self.update_health(&started, &finished.outcome, now);

        let order_key = started.details.order_key;
        let is_notice = started.details.is_notice;
        let record = Record::of_attempt(
            started.details,
            finished,
            is_excused,
            &self.rules.retry_schedule,
            now,
        );
        let Record { status, next_attempt_at, .. } = record;
        self.changes.records.push(record);
        if let Some(at) = next_attempt_at {
            self.retries.note_due_at(at);
        }
        match (order_key, next_attempt_at) {
            (Some(key), Some(_)) => self.changes.records.extend(self.order.make_stuck(key)),
            (Some(key), None) => self.order.on_key_free(key, &self.in_flight),
            (None, _) => {}
        }
        if status == Status::Exhausted && self.endpoint.outage.failures > 0 {
            self.endpoint.outage.dead_letters += 1;
        }
        if !is_notice {
            let history = &mut self.progress.sender_state.notices;
            history.new_dead_letters += u32::from(status == Status::Exhausted);
            self.changes.notices.extend(history.after_attempt(
                self.endpoint.hold,
                status == Status::Delivered,
                now,
            ));
        }
        status
    }

    /// Whether the attempt spends no retry. With a policy of no retries, an event gets one request in any case.
    fn is_excused(&self, started: &Started, outcome: &Outcome, now: DateTime<Utc>) -> bool {
        let details = &started.details;
        let may_repeat = details.is_last_chance || !self.rules.retry_schedule.is_empty();
        let is_endpoints_fault = match details.origin {
            Origin::Ping => false,
            // It then leaves the bulk queue, so this happens only once.
            Origin::Bulk if outcome.requested_wait().is_some() => true,
            // The wait of its policy would hold back every later event with its key.
            _ if details.order_key.is_some() && self.is_rate_limit(outcome, now) => true,
            _ => outcome.is_endpoint_failure() && self.endpoint.is_known_to_fail(started.is_probe),
        };
        may_repeat && is_endpoints_fault
    }

    fn is_rate_limit(&self, outcome: &Outcome, now: DateTime<Utc>) -> bool {
        outcome.requested_wait().is_some()
            && self.endpoint.outage.failures == 0
            && self.progress.last_success_at.is_some_and(|at| now - at < RATE_LIMIT_WITHIN)
    }

    fn update_endpoint(&mut self, started: &Started, outcome: &Outcome, now: DateTime<Utc>) {
        // A failure from before an edit says nothing about the endpoint as it is now.
        if started.version != self.rules.version && outcome.is_endpoint_failure() {
            return;
        }
        let delivery_id = started.details.delivery_id;
        match self.endpoint.on_outcome(delivery_id, outcome, started.is_probe, started.version, now)
        {
            Change::WentDown(deliveries) => {
                self.changes.excused_failures.extend(deliveries);
                self.retries.note_due_at(now);
                // An endpoint that goes down again and again may accept only each first probe.
                self.probed_new_event_first ^= true;
                self.turn = match self.probed_new_event_first {
                    true => Turn::FirstAttempt { reads: 0 },
                    false => Turn::OldestRetries,
                };
            }
            Change::Recovered(deliveries) => {
                self.changes.excused_failures.extend(deliveries);
                self.retries.unload(now);
                self.retries.note_due_at(now);
                self.turn = Turn::OldestRetries;
            }
            // Once the wait that the endpoint has asked for is over, the event that it refused is tried first.
            Change::None
                if outcome.requested_wait().is_some() && self.endpoint.outage.failures == 1 =>
            {
                self.turn = Turn::OldestRetries;
            }
            // The oldest events may be ones that always fail, so new events get their turns again.
            Change::None if outcome.is_endpoint_failure() && self.turn == Turn::OldestRetries => {
                self.turn = Turn::FirstAttempt { reads: 0 };
            }
            Change::None => {}
        }
    }

    fn update_health(&mut self, started: &Started, outcome: &Outcome, now: DateTime<Utc>) {
        if outcome.is_success() {
            self.progress.last_success_at = Some(now);
            self.progress.failing_since = None;
            return;
        }
        let failing_since = *self.progress.failing_since.get_or_insert(now);
        let reason = if outcome.is_gone() {
            "The endpoint answered 410 Gone."
        } else if now - failing_since >= PAUSE_AFTER_FAILING {
            "Every attempt has failed for five days."
        } else {
            return;
        };
        // An answer from before an edit says nothing about the webhook as it is now.
        if started.version != self.rules.version || !self.is_active() {
            return;
        }
        if self.mode == Mode::Running {
            self.mode = Mode::PausedItself;
        }
        self.unload(now);
        let is_announced = !started.details.is_notice;
        self.changes.pause = Some(Pause { version: started.version, reason, is_announced });
    }

    /// Notes an attempt that the node could not make. Its job is read or loaded again, and so are those that
    /// wait, which keeps them behind it.
    pub fn on_attempt_not_made(&mut self, delivery_id: Uuid, now: DateTime<Utc>) {
        let details = self.in_flight.remove(delivery_id).details;
        match details.origin {
            Origin::Log => self.to_read_again.push(details.event_id),
            Origin::Row => self.retries.note_due_at(now),
            Origin::Ping => self.retries.has_unloaded_ping = true,
            Origin::Bulk => self.has_unloaded_bulk = true,
        }
        self.unload(now);
        if let Some(key) = details.order_key {
            self.order.on_key_free(key, &self.in_flight);
        }
        self.rest(REST_AFTER_NODE_FAULT, now);
    }
}
