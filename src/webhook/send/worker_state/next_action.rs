//! Chooses what a worker does next.

use chrono::{DateTime, TimeDelta, Utc};

use super::actions::{Action, Load, Rules, WantedRetries};
use super::state::{Mode, Reading, Turn, WorkerState};
use crate::webhook::OrderKey;

/// How soon to ask again when the node as a whole may not send.
const RECHECK_AFTER: TimeDelta = TimeDelta::milliseconds(100);
/// A probe that is to take a new event may need many reads to find one whose order key is not stuck.
const READS_PER_PROBE: u32 = 1000;
/// While the endpoint seems to be down, at most this many events are put into queues between two attempts.
const QUEUED_PER_FAILURE: u32 = 1000;

/// Where the next attempt comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Ping,
    Retry,
    /// The job at this place among those that wait for their order key.
    Waiting(usize),
    Queues,
    Log,
    Bulk,
}

/// There is nothing to do before this time, or with `None`, until something happens.
struct Blocked(Option<DateTime<Utc>>);

impl WorkerState {
    /// `node_may_send` is asked only when there is something to send or to load.
    pub fn next_action(
        &mut self,
        now: DateTime<Utc>,
        node_may_send: impl FnOnce() -> bool,
    ) -> Action {
        if self.mode == Mode::Stopping {
            return if self.is_idle() {
                Action::Stop
            } else {
                Action::Wait { until: self.next_change_at() }
            };
        }
        match self.try_to_act(now, node_may_send) {
            Ok(action) => action,
            Err(_) if self.must_look_ahead() => Action::LookAhead,
            Err(Blocked(until)) => {
                let check_at = self.order.check_at().filter(|at| *at > now);
                Action::Wait {
                    until: [until, check_at, self.next_change_at()].into_iter().flatten().min(),
                }
            }
        }
    }

    fn must_look_ahead(&self) -> bool {
        !self.rules.is_active && self.rules.has_grant && self.reading == Reading::Behind
    }

    fn try_to_act(
        &mut self,
        now: DateTime<Utc>,
        node_may_send: impl FnOnce() -> bool,
    ) -> Result<Action, Blocked> {
        let rests_until = self.rests_until;
        let check_node = || match now < rests_until {
            true => Err(Blocked(Some(rests_until))),
            false => node_may_send().then_some(()).ok_or(Blocked(Some(now + RECHECK_AFTER))),
        };
        if let Some(load) = self.load_before_sending(now) {
            return check_node().map(|()| Action::Load(load));
        }
        let Rules { has_grant, has_url, max_in_flight, .. } = self.rules;
        if !has_grant || !has_url || self.in_flight.count() >= max_in_flight {
            return Err(Blocked(None));
        }
        let source = self.choose_source(now)?;
        if source != Source::Ping {
            self.check_endpoint(now)?;
        }
        if let Some(until) = self.pace.wait_until(now) {
            return Err(Blocked(Some(until)));
        }
        check_node().map(|()| self.take_from(source, now))
    }

    /// The stored deliveries must follow the current policy, and the stuck keys must be known.
    fn load_before_sending(&self, now: DateTime<Utc>) -> Option<Load> {
        if self.progress.sender_state.schedule_version != self.rules.schedule_version {
            return Some(Load::Reschedule { after: self.rescheduled_to });
        }
        self.order.check_at().filter(|at| *at <= now).map(|_| Load::StuckKeys)
    }

    fn choose_source(&mut self, now: DateTime<Utc>) -> Result<Source, Blocked> {
        if self.retries.has_ping() {
            return Ok(Source::Ping);
        }
        let slow_at = self.queue_slow_key(now);
        let retry = self.retries.has_due(now).then_some(Source::Retry);
        let chosen = match self.turn {
            Turn::Retry | Turn::OldestRetries => retry.or_else(|| self.first_attempt_source()),
            Turn::FirstAttempt { .. } => self.first_attempt_source().or(retry),
        };
        if let Some(source) = chosen {
            return Ok(source);
        }
        let bulk_at = self.may_send_bulk().then(|| self.bulk_pace.wait_until(now));
        if bulk_at == Some(None) {
            return Ok(Source::Bulk);
        }
        Err(Blocked([self.retries.next_at, slow_at, bulk_at.flatten()].into_iter().flatten().min()))
    }

    fn first_attempt_source(&self) -> Option<Source> {
        if !self.is_active() {
            return None;
        }
        if let Some(place) = self.order.next_startable(&self.in_flight) {
            return Some(Source::Waiting(place));
        }
        if self.order.has_queue_to_load() {
            return Some(Source::Queues);
        }
        // If all events share one key, the log itself is their queue.
        let has_room = match self.rules.order_by {
            OrderKey::All => self.order.is_empty() && self.is_idle(),
            _ => self.order.has_room_to_read(),
        };
        let is_pointless =
            self.newly_queued >= QUEUED_PER_FAILURE && self.endpoint.fails_for_several_events();
        (has_room && !is_pointless && self.reading == Reading::Behind).then_some(Source::Log)
    }

    /// Moves a key that keeps the worker from reading into the database. Otherwise returns when to look again.
    fn queue_slow_key(&mut self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let (key, slow_at) = self.order.slow_key()?;
        if now < slow_at {
            return Some(slow_at);
        }
        if self.in_flight.has_key(key) {
            self.changes.records.extend(self.in_flight.queue(key));
            self.changes.records.extend(self.order.make_stuck(key));
        }
        None
    }

    /// Bulk redeliveries give way to live events. A webhook that keeps an order sends them only while nothing
    /// else is in flight, and so while no event waits in memory.
    fn may_send_bulk(&self) -> bool {
        (self.has_unloaded_bulk || !self.bulk.is_empty())
            && (!self.is_active() || self.is_caught_up())
            && (self.rules.order_by == OrderKey::None || self.is_idle())
    }

    fn check_endpoint(&mut self, now: DateTime<Utc>) -> Result<(), Blocked> {
        if let Some(hold) = self.endpoint.hold.filter(|hold| now < hold.until) {
            self.unload(now);
            return Err(Blocked(Some(hold.until)));
        }
        if self.in_flight.count() >= self.endpoint.max_in_flight() {
            return Err(Blocked(None));
        }
        Ok(())
    }

    fn take_from(&mut self, source: Source, now: DateTime<Utc>) -> Action {
        let job = match source {
            Source::Log => {
                self.count_read();
                return Action::ReadEvent;
            }
            Source::Queues => {
                return Action::Load(Load::Queued { keys: self.order.keys_to_load() });
            }
            Source::Waiting(place) => {
                self.turn = Turn::Retry;
                self.order.take(place)
            }
            Source::Ping if !self.retries.starts_with_ping() => return self.load_retries(),
            Source::Ping | Source::Retry => {
                let Some(job) = self.retries.due.pop_front() else { return self.load_retries() };
                if self.turn != Turn::OldestRetries {
                    self.turn = Turn::FirstAttempt { reads: 0 };
                }
                job
            }
            Source::Bulk => {
                let Some(job) = self.bulk.pop_front() else {
                    let in_flight = self.in_flight.delivery_ids();
                    return Action::Load(Load::Bulk { in_flight, may_resend: self.is_active() });
                };
                job
            }
        };
        Action::Send(self.start(job, now))
    }

    fn count_read(&mut self) {
        self.turn = match self.turn {
            Turn::FirstAttempt { reads } if self.endpoint.is_down() && reads < READS_PER_PROBE => {
                Turn::FirstAttempt { reads: reads + 1 }
            }
            _ => Turn::Retry,
        };
    }

    fn load_retries(&self) -> Action {
        Action::Load(Load::Retries(WantedRetries {
            is_active: self.is_active(),
            in_flight: self.in_flight.delivery_ids(),
            is_for_probe: self.endpoint.hold.is_some(),
            is_oldest_first: self.turn == Turn::OldestRetries,
        }))
    }
}
