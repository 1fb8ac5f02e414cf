//! Decides when a notice about the webhook is published.

use chrono::{DateTime, TimeDelta, Utc};

use crate::webhook::send::record::WebhookNotice;
use crate::webhook::sender_state::{Hold, NoticeHistory};

const QUIET_PERIOD: TimeDelta = TimeDelta::minutes(1);
/// An endpoint with a rate limit can ask for a wait every second. So just after a recovery, a hold is announced
/// only once it is longer than this.
const BRIEF_HOLD: TimeDelta = TimeDelta::seconds(5);

impl NoticeHistory {
    /// Call it after each attempt, except those that carry a notice: a notice never causes another.
    pub(super) fn after_attempt(
        &mut self,
        hold: Option<Hold>,
        is_delivered: bool,
        now: DateTime<Utc>,
    ) -> Option<WebhookNotice> {
        match hold {
            Some(Hold { since, until, .. }) if !self.is_hold_announced => {
                let has_just_recovered =
                    self.last_recovered_at.is_some_and(|at| now - at < QUIET_PERIOD);
                self.is_hold_announced = !has_just_recovered || until - since > BRIEF_HOLD;
                self.is_hold_announced.then_some(WebhookNotice::Held { until })
            }
            None if self.is_hold_announced && is_delivered => {
                self.is_hold_announced = false;
                self.last_recovered_at = Some(now);
                Some(WebhookNotice::Recovered)
            }
            _ => None,
        }
    }

    /// When the new dead letters may be announced, if there are any.
    pub(super) fn dead_letters_due_at(&self) -> Option<DateTime<Utc>> {
        let due_at = self.last_exhausted_at.map_or(DateTime::UNIX_EPOCH, |at| at + QUIET_PERIOD);
        (self.new_dead_letters > 0).then_some(due_at)
    }

    pub(super) fn announce_dead_letters(&mut self, now: DateTime<Utc>) -> Option<WebhookNotice> {
        self.dead_letters_due_at().filter(|at| *at <= now)?;
        self.last_exhausted_at = Some(now);
        Some(WebhookNotice::Exhausted { dead_letters: std::mem::take(&mut self.new_dead_letters) })
    }
}
