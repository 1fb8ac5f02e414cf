//! How REST writes a time.

use chrono::{DateTime, SecondsFormat, Utc};

/// RFC 3339 in milliseconds, with UTC written as `+00:00`.
pub fn format(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, false)
}
