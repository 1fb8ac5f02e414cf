//! How an attempt ended, and whether that speaks of the event or of the endpoint. No I/O.

use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::webhook::retry_policy::MAX_RETRY_AFTER;

/// It does not hold the event, so a worker that is slow to collect it holds no memory.
pub(super) struct Finished {
    pub delivery_id: Uuid,
    pub at: DateTime<Utc>,
    pub took: Duration,
    pub outcome: Outcome,
}

pub(super) enum Outcome {
    Answered {
        status: u16,
        body: Option<String>,
        retry_after: Option<Duration>,
    },
    NoAnswer(String),
    /// The client may no longer see the event, so no request was made.
    Hidden(String),
}

impl Outcome {
    pub fn is_answer(&self) -> bool {
        matches!(self, Self::Answered { .. })
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Answered { status: 200..300, .. })
    }

    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Answered { status: 410, .. })
    }

    /// Any other event would probably have failed too.
    pub fn is_endpoint_failure(&self) -> bool {
        matches!(self, Self::NoAnswer(_) | Self::Answered { status: 429 | 502..=504, .. })
    }

    /// How long the endpoint has asked to be sent nothing at all.
    pub fn requested_wait(&self) -> Option<Duration> {
        match self {
            Self::Answered { status: 429 | 503, retry_after: Some(wait), .. }
                if !wait.is_zero() =>
            {
                Some(MAX_RETRY_AFTER.min(*wait))
            }
            _ => None,
        }
    }
}
