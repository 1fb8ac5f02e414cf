//! Request allowances, counted in Postgres so that they hold across nodes.
//!
//! A node takes permits a hundredth of the limit at a time and remembers a refusal until its window
//! ends, so neither a generous limit nor a flood costs a query per request.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use sqlx::Postgres;
use sqlx::postgres::{PgTypeInfo, PgValueRef};
use uuid::Uuid;

use super::Grant;
use crate::db::Pool;
use crate::db::batch::ExpiredRows;
use crate::error::{Error, Result};

const UNITS: [(&str, u32); 4] = [("s", 1), ("min", 60), ("h", 3600), ("d", 86400)];
const REMEMBERED_SUBJECTS: usize = 50_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Window {
    seconds: u32,
    requests: u32,
}

/// `none`, or windows such as `100/min,5000/h`, shortest first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RateLimit(Vec<Window>);

impl RateLimit {
    pub(super) fn none() -> &'static Self {
        static NONE: RateLimit = RateLimit(Vec::new());
        &NONE
    }

    pub(super) fn for_clients() -> &'static Self {
        static LIMIT: LazyLock<RateLimit> =
            LazyLock::new(|| "100/min,5000/h".parse().expect("valid"));
        &LIMIT
    }

    fn for_users() -> &'static Self {
        static LIMIT: LazyLock<RateLimit> = LazyLock::new(|| "100/min".parse().expect("valid"));
        &LIMIT
    }

    pub(super) fn limits(&self) -> bool {
        !self.0.is_empty()
    }
}

impl FromStr for RateLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        let window = |part: &str| {
            let (requests, unit) = part.split_once('/')?;
            let (_, seconds) =
                UNITS.iter().find(|(name, _)| unit.trim().eq_ignore_ascii_case(name))?;
            let requests = requests.trim().parse().ok().filter(|requests| *requests > 0)?;
            Some(Window { seconds: *seconds, requests })
        };
        let mut windows: Vec<Window> = (text.split(',').map(window).collect::<Option<_>>())
            .ok_or("must be `none` or like `100/min,5000/h` (units: s, min, h, d)")?;
        windows.sort_by_key(|window| window.seconds);
        if windows.windows(2).any(|pair| pair[0].seconds == pair[1].seconds) {
            return Err("gives one unit twice");
        }
        Ok(Self(windows))
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.0.iter().filter_map(|window| {
            let (unit, _) = UNITS.iter().find(|(_, seconds)| *seconds == window.seconds)?;
            Some(format!("{}/{unit}", window.requests))
        });
        let text = parts.collect::<Vec<_>>().join(",");
        f.write_str(if self.limits() { &text } else { "none" })
    }
}

impl sqlx::Type<Postgres> for RateLimit {
    fn type_info() -> PgTypeInfo {
        <&str as sqlx::Type<Postgres>>::type_info()
    }
}

impl sqlx::Decode<'_, Postgres> for RateLimit {
    fn decode(value: PgValueRef<'_>) -> Result<Self, sqlx::error::BoxDynError> {
        Ok(value.as_str()?.parse()?)
    }
}

/// What this node holds of one window.
#[derive(Default)]
struct Permits {
    left: u32,
    /// The database has no more until the window ends.
    spent: bool,
    window_ends: Option<Instant>,
}

pub struct RateLimiter {
    pool: Pool,
    permits: Cache<(Uuid, Window), Arc<tokio::sync::Mutex<Permits>>>,
}

impl RateLimiter {
    pub fn new(pool: Pool) -> Self {
        Self { pool, permits: Cache::new(REMEMBERED_SUBJECTS) }
    }

    /// Counts one call against the caller's allowance.
    pub async fn admit(&self, caller: &Grant) -> Result<()> {
        let limit = caller.backend().map_or(RateLimit::for_users(), |client| client.rate_limit());
        for window in &limit.0 {
            Box::pin(self.take(caller.subject(), *window)).await?;
        }
        Ok(())
    }

    async fn take(&self, subject: Uuid, window: Window) -> Result<()> {
        let slot = self
            .permits
            .get_or_insert_with(&(subject, window), || Ok::<_, Error>(Arc::default()))?;
        let mut permits = slot.lock().await;
        if permits.window_ends.is_none_or(|end| end <= Instant::now()) {
            *permits = Permits::default();
        }
        if permits.left == 0 && !permits.spent {
            let wanted = i64::from((window.requests / 100).max(1));
            let take = sqlx::query_as(include_str!("sql/take_permits.sql"))
                .bind(subject)
                .bind(window.seconds as i32)
                .bind(wanted);
            let mut connection = self.pool.acquire().await?;
            let (used, seconds_left): (i64, f64) =
                connection.read_committed(async move |db| Ok(take.fetch_one(db).await?)).await?;
            let excess = used - i64::from(window.requests);
            *permits = Permits {
                left: (wanted - excess).clamp(0, wanted) as u32,
                spent: excess >= 0,
                window_ends: Some(Instant::now() + Duration::from_secs_f64(seconds_left.max(0.0))),
            };
        }
        if permits.left == 0 {
            let retry_after =
                permits.window_ends.map_or(Duration::ZERO, |end| end - Instant::now());
            return Err(Error::RateLimited { retry_after });
        }
        permits.left -= 1;
        Ok(())
    }
}

pub const EXPIRED_WINDOWS: ExpiredRows =
    ExpiredRows { table: "rate_windows", condition: "ends_at < now()" };

/// Counts failed token requests on this node. The right secret is never refused, so that a stranger
/// cannot lock a client out; what the limit saves is the database's work.
pub struct FailureLimiter(Cache<Uuid, (Instant, u32)>);

impl Default for FailureLimiter {
    fn default() -> Self {
        Self(Cache::new(REMEMBERED_SUBJECTS / 10))
    }
}

impl FailureLimiter {
    const WINDOW: Duration = Duration::from_secs(60);
    const FAILURES: u32 = 20;

    /// Counts a failure, and refuses once `source` has had too many.
    pub fn count(&self, source: Uuid) -> Result<()> {
        let now = Instant::now();
        let current = self.0.get(&source).filter(|(window_ends, _)| *window_ends > now);
        let (window_ends, failures) = current.unwrap_or((now + Self::WINDOW, 0));
        if failures >= Self::FAILURES {
            return Err(Error::RateLimited { retry_after: window_ends - now });
        }
        self.0.insert(source, (window_ends, failures + 1));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_read_back_as_they_print() {
        for (typed, printed) in
            [("None", "none"), ("5000/H, 100/min", "100/min,5000/h"), ("1/s,9/d", "1/s,9/d")]
        {
            assert_eq!(typed.parse::<RateLimit>().unwrap().to_string(), printed);
        }
        for typed in ["", "100", "0/min", "-1/s", "5/fortnight", "1/s,2/s"] {
            assert!(typed.parse::<RateLimit>().is_err(), "{typed}");
        }
    }
}
