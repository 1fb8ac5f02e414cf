//! What the sender remembers of a webhook besides its cursor. It is stored as JSON, so that it survives a
//! restart and a move to another node.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::event::EventId;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SenderState {
    pub outage: Outage,
    pub hold: Option<Hold>,
    pub notices: NoticeHistory,
    pub quiet: Option<Quiet>,
    /// The scheduled retries follow the webhook's policy as of this version.
    pub schedule_version: i32,
}

/// What has happened since the endpoint last answered.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Outage {
    /// Attempts that have failed in a way that speaks of the endpoint.
    pub failures: u32,
    pub dead_letters: u32,
}

/// It lasts until the endpoint next answers. Until then, one request at a time is sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hold {
    pub since: DateTime<Utc>,
    /// Only a ping is sent before this time.
    pub until: DateTime<Utc>,
    /// Set once the endpoint counts as down. Before that, it has only asked for a wait.
    pub failed_probes: Option<u32>,
    /// `until` holds only while the webhook has this version.
    pub version: i32,
    /// The delivery whose failure set `until`.
    pub last_delivery: Uuid,
    /// How many times in a row that delivery has been tried again during the hold.
    pub repeats: u32,
}

impl Hold {
    pub fn is_down(self) -> bool {
        self.failed_probes.is_some()
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct NoticeHistory {
    /// There has been a `held` notice, and no `recovered` one since.
    pub is_hold_announced: bool,
    pub last_recovered_at: Option<DateTime<Utc>>,
    pub last_exhausted_at: Option<DateTime<Utc>>,
    /// Those that no `exhausted` notice has counted yet.
    pub new_dead_letters: u32,
}

/// At this version of a paused webhook, no event from its cursor up to `upto` is waiting for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Quiet {
    pub version: i32,
    pub upto: EventId,
}
