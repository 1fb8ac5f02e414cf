//! Spaces requests evenly, so that they keep to a rate.

use chrono::{DateTime, TimeDelta, Utc};

/// A timer fires up to this late. The next request may make up for that, and for no more.
const TIMER_PRECISION: TimeDelta = TimeDelta::milliseconds(2);
/// Requests are not equally long on their way, so a receiver could count one too many without this margin.
const MARGIN: f64 = 1.03;
/// No gap is longer, so a time further ahead means that the clock has been set back.
const MAX_GAP: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
pub struct Pace {
    next_at: DateTime<Utc>,
}

impl Pace {
    /// When the next request may start, if not now.
    pub fn wait_until(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        (now < self.next_at && self.next_at <= now + MAX_GAP).then_some(self.next_at)
    }

    /// `rate` is in requests a second.
    pub fn on_request(&mut self, rate: Option<f64>, now: DateTime<Utc>) {
        let Some(rate) = rate else { return };
        let gap = TimeDelta::nanoseconds((MARGIN * 1e9 / rate) as i64);
        self.next_at = self.next_at.clamp(now - TIMER_PRECISION, now) + gap;
    }
}
