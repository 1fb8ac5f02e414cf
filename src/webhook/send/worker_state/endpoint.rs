//! Holds a webhook whose endpoint is down or has asked for a wait, and speeds it up again afterwards.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use crate::webhook::send::outcome::Outcome;
use crate::webhook::sender_state::{Hold, Outage};

/// The endpoint is down after this many failures in a row, if they were not all of one event.
const FAILURES_UNTIL_DOWN: u32 = 10;
const MAX_DEAD_LETTERS: u32 = 10;
/// This many probes take about an hour.
const MAX_REPEATS: u32 = 60;
const MAX_PROBE_INTERVAL_SECONDS: i64 = 60;
/// After a hold, the rate is limited for as long as the hold lasted, and at most for this long.
const MAX_SPEED_UP: TimeDelta = TimeDelta::seconds(5);
/// The rate doubles this often. The longest speed-up starts at 10 requests a second.
const DOUBLING_SECONDS: f64 = 0.5;
const FINAL_RATE: f64 = 10_240.0;

pub struct Endpoint {
    pub outage: Outage,
    pub hold: Option<Hold>,
    /// The delivery of each failure of the outage, until the endpoint counts as down.
    failed_deliveries: Vec<Uuid>,
    /// An edit has ended the present hold's wait early.
    was_edited: bool,
    recovery: Option<Recovery>,
}

struct Recovery {
    full_rate_at: DateTime<Utc>,
    answers: usize,
}

/// What an outcome has changed.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// These deliveries failed because of the endpoint. They are the first to be probed with.
    WentDown(Vec<Uuid>),
    /// These deliveries failed because of the endpoint, and need not wait for their retries.
    Recovered(Vec<Uuid>),
}

impl Endpoint {
    pub fn new(outage: Outage, hold: Option<Hold>) -> Self {
        let failed_deliveries =
            Vec::from_iter(hold.filter(|it| !it.is_down()).map(|it| it.last_delivery));
        Self { outage, hold, failed_deliveries, was_edited: false, recovery: None }
    }

    pub fn is_down(&self) -> bool {
        self.hold.is_some_and(Hold::is_down)
    }

    /// Several events have failed, and none has been answered since.
    pub fn fails_for_several_events(&self) -> bool {
        self.is_down() || self.failed_deliveries.windows(2).any(|pair| pair[0] != pair[1])
    }

    /// Under an order, the probes may have only one event to take, and that event may itself be the cause. So it
    /// is given up after many tries, as long as the outage has cost few dead letters.
    pub fn should_give_up_on(&self, delivery_id: Uuid) -> bool {
        self.outage.dead_letters < MAX_DEAD_LETTERS
            && self.hold.is_some_and(|hold| {
                hold.last_delivery == delivery_id && hold.repeats >= MAX_REPEATS
            })
    }

    /// An edit may have mended the fault, so the endpoint is tried at once.
    pub fn on_version(&mut self, version: i32, now: DateTime<Utc>) {
        if let Some(hold) = self.hold.as_mut().filter(|hold| hold.version != version) {
            self.was_edited = true;
            let failed_probes = hold.failed_probes.map(|_| 0);
            *hold = Hold { until: now, failed_probes, version, ..*hold };
        }
    }

    /// After a hold, one more request may be in flight each time that all of them have been answered.
    pub fn max_in_flight(&self) -> usize {
        match (&self.hold, &self.recovery) {
            (Some(_), _) => 1,
            (None, Some(recovery)) => 1 + (2 * recovery.answers).isqrt(),
            (None, None) => usize::MAX,
        }
    }

    /// In requests a second.
    pub fn max_rate(&self, now: DateTime<Utc>) -> Option<f64> {
        let left = (self.recovery.as_ref()?.full_rate_at - now).min(MAX_SPEED_UP).as_seconds_f64();
        (left > 0.0).then(|| FINAL_RATE / (left / DOUBLING_SECONDS).exp2())
    }

    /// Whether a failure of the endpoint is old news, and so should cost its event nothing. `is_probe` says that
    /// the attempt started during a hold. Ask before [`on_outcome`](Self::on_outcome).
    pub fn is_known_to_fail(&self, is_probe: bool) -> bool {
        self.hold.is_some_and(|hold| hold.is_down() || !is_probe)
    }

    pub fn on_outcome(
        &mut self,
        delivery_id: Uuid,
        outcome: &Outcome,
        is_probe: bool,
        version: i32,
        now: DateTime<Utc>,
    ) -> Change {
        let requested_until = outcome.requested_wait().map(|wait| now + wait);
        if let Some(hold) = self.hold.as_mut().filter(|_| !is_probe) {
            // The attempt started before the hold, so it cannot end it.
            hold.until = hold.until.max(requested_until.unwrap_or(hold.until));
            Change::None
        } else if outcome.is_endpoint_failure() {
            self.on_failure(delivery_id, requested_until, version, now)
        } else if outcome.is_answer() {
            self.on_answer(now)
        } else {
            Change::None
        }
    }

    fn on_failure(
        &mut self,
        delivery_id: Uuid,
        requested_until: Option<DateTime<Utc>>,
        version: i32,
        now: DateTime<Utc>,
    ) -> Change {
        self.outage.failures = self.outage.failures.saturating_add(1);
        let mut change = Change::None;
        let mut failed_probes =
            self.hold.and_then(|hold| hold.failed_probes).map(|count| count + 1);
        if failed_probes.is_none() {
            // One event can be redelivered any number of times, so the list is cut.
            self.failed_deliveries.truncate(FAILURES_UNTIL_DOWN as usize);
            self.failed_deliveries.push(delivery_id);
            if self.outage.failures >= FAILURES_UNTIL_DOWN && self.fails_for_several_events() {
                failed_probes = Some(0);
                change = Change::WentDown(std::mem::take(&mut self.failed_deliveries));
            }
        }
        let next_probe_at = failed_probes.map(|count| {
            now + TimeDelta::seconds(2_i64.saturating_pow(count).min(MAX_PROBE_INTERVAL_SECONDS))
        });
        if let Some(until) = next_probe_at.max(requested_until) {
            let since = self.hold.map_or(now, |hold| hold.since);
            let repeated = self.hold.filter(|hold| hold.last_delivery == delivery_id);
            let repeats = repeated.map_or(0, |hold| hold.repeats + 1);
            self.hold = Some(Hold {
                since,
                until,
                failed_probes,
                version,
                last_delivery: delivery_id,
                repeats,
            });
        }
        change
    }

    fn on_answer(&mut self, now: DateTime<Utc>) -> Change {
        self.outage = Outage::default();
        let is_lone_event = !self.fails_for_several_events();
        let mut failed = std::mem::take(&mut self.failed_deliveries);
        if let Some(hold) = self.hold.take() {
            let full_rate_at = now + (now - hold.since).min(MAX_SPEED_UP);
            self.recovery = Some(Recovery { full_rate_at, answers: 0 });
            // A lone event may have failed for reasons of its own, so it keeps to its policy. But if a ping or an
            // edit has ended the hold, the wait that the endpoint asked for no longer counts.
            let is_cut_short = std::mem::take(&mut self.was_edited) || now < hold.until;
            if is_lone_event && !is_cut_short {
                failed.clear();
            }
            return Change::Recovered(failed);
        }
        if let Some(recovery) = &mut self.recovery {
            recovery.answers += 1;
        }
        Change::None
    }
}
