//! What a worker gives the recorder to commit. No I/O.

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use super::job::JobDetails;
use super::outcome::{Finished, Outcome};
use crate::event::EventId;
use crate::webhook::delivery::{Attempt, Status};
use crate::webhook::retry_policy;
use crate::webhook::sender_state::SenderState;

/// How far a webhook has come, and how its endpoint has been doing.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) struct WebhookProgress {
    pub cursor: EventId,
    pub last_success_at: Option<DateTime<Utc>>,
    pub failing_since: Option<DateTime<Utc>>,
    pub missed_events_before: Option<DateTime<Utc>>,
    pub sender_state: SenderState,
}

/// They commit together with the webhook's progress.
#[derive(Default)]
pub(super) struct Changes {
    pub records: Vec<Record>,
    /// The delivery of each earlier failure that has turned out to be the endpoint's. It gets its retry back, and
    /// is due at once.
    pub excused_failures: Vec<Uuid>,
    pub notices: Vec<WebhookNotice>,
    pub pause: Option<Pause>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.excused_failures.is_empty()
            && self.notices.is_empty()
            && self.pause.is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WebhookNotice {
    Held { until: DateTime<Utc> },
    Recovered,
    Paused { reason: &'static str },
    Exhausted { dead_letters: u32 },
}

/// Pauses a webhook, unless it has been changed since `version`.
#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub version: i32,
    pub reason: &'static str,
    pub is_announced: bool,
}

/// A delivery's row as it is now, and the attempt that has made it so.
pub(super) struct Record {
    /// Its `excused_attempts`, `is_last_chance` and `order_key` are for the next attempt.
    pub delivery: JobDetails,
    pub status: Status,
    pub next_attempt_at: Option<DateTime<Utc>>,
    /// `None` if no attempt has ended yet.
    pub attempt: Option<Attempt>,
}

impl Record {
    /// For a first attempt that is slow. The row only shows that it is under way.
    pub fn under_way(delivery: JobDetails) -> Self {
        Self::queued(JobDetails { order_key: None, ..delivery })
    }

    /// For an event that waits in the queue of its order key.
    pub fn queued(delivery: JobDetails) -> Self {
        Self { delivery, status: Status::Pending, next_attempt_at: None, attempt: None }
    }

    /// An attempt that `is_excused` spends no retry, and is made again as soon as the endpoint allows.
    pub fn of_attempt(
        mut delivery: JobDetails,
        finished: Finished,
        is_excused: bool,
        schedule: &[i32],
        now: DateTime<Utc>,
    ) -> Self {
        let Finished { at, took, outcome, .. } = finished;
        let (status, wait) = if outcome.is_success() {
            (Status::Delivered, None)
        } else if is_excused {
            delivery.excused_attempts += 1;
            // A redelivery stays pending, so that it is made even if the webhook is paused.
            let status = if delivery.is_last_chance { Status::Pending } else { Status::Failed };
            (status, Some(TimeDelta::zero()))
        } else {
            let wait = wait_before_retry(&delivery, &outcome, schedule);
            (if wait.is_some() { Status::Failed } else { Status::Exhausted }, wait)
        };
        if wait.is_none() {
            delivery.is_last_chance = false;
            delivery.order_key = None;
        }
        let (response_status, response_body, error) = match outcome {
            Outcome::Answered { status, body, .. } => (Some(status), body, None),
            Outcome::NoAnswer(error) | Outcome::Hidden(error) => (None, None, Some(error)),
        };
        let attempt = Attempt {
            number: delivery.number,
            at,
            duration_ms: took.as_millis() as i32,
            response_status,
            response_body,
            error,
        };
        Self {
            delivery,
            status,
            next_attempt_at: wait.map(|wait| now + wait),
            attempt: Some(attempt),
        }
    }

    pub fn attempt_count(&self) -> i32 {
        self.attempt.as_ref().map_or(0, |attempt| attempt.number)
    }
}

/// `None` if there is no retry.
fn wait_before_retry(
    delivery: &JobDetails,
    outcome: &Outcome,
    schedule: &[i32],
) -> Option<TimeDelta> {
    if delivery.is_last_chance || outcome.is_gone() {
        return None;
    }
    let retry_after = match outcome {
        Outcome::Answered { retry_after, .. } => *retry_after,
        _ => None,
    };
    let failures = delivery.number - delivery.excused_attempts;
    TimeDelta::from_std(retry_policy::wait(schedule, failures, retry_after, fastrand::f64())?).ok()
}
