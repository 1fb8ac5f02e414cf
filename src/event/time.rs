//! Reads a time that a caller has given.

use chrono::{DateTime, Datelike, Utc};

/// The error is the cause, and the caller names the field.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let time = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc());
    time.filter(|time| (0..=9999).contains(&time.year()))
        .ok_or("must be RFC 3339 with an offset, like 2026-04-24T10:38:36Z")
}
