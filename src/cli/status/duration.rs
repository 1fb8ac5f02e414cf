//! Durations as `feedgate status` prints them.

use std::time::Duration;

use indicatif::HumanDuration;

/// Formats a duration. From two days up it uses days and hours, because "4 weeks" would be hard to compare
/// with a retention of 30 days.
pub fn format_duration(seconds: f64) -> String {
    let seconds = seconds.max(0.0) as u64;
    match seconds / 86400 {
        0 | 1 => HumanDuration(Duration::from_secs(seconds)).to_string(),
        days => format!("{days} days {} hours", seconds % 86400 / 3600),
    }
}
