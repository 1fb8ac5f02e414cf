//! Counts requests against their rate limits. The counts are in Postgres, so they hold across nodes.
//!
//! A node reserves a hundredth of a limit with each query, and remembers a refusal until its window ends.
//! For example, under `5000/h` it makes one query for every 50 requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use uuid::Uuid;

use super::grant::Grant;
use super::rate_limit::Window;
use crate::infra::db::Pool;
use crate::infra::db::batch::ExpiredRows;
use crate::infra::error::{Error, Result};
use crate::infra::metrics::METRICS;

const TAKE_TIMEOUT: Duration = Duration::from_secs(10);
const REFUSAL_LABEL: &str = "rate_limit";
const REMEMBERED_SUBJECTS: usize = 50_000;

/// The requests that this node has reserved in one caller's window.
#[derive(Default)]
struct Permits {
    left: u32,
    /// The database has no more until the window ends.
    is_exhausted: bool,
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

    /// Counts calls against the caller's rate limit: all of them, or none in the window that refuses.
    pub async fn admit(&self, caller: &Grant, calls: usize) -> Result<()> {
        for window in &caller.rate_limit().0 {
            Box::pin(self.take(caller, *window, calls as u32)).await?;
        }
        Ok(())
    }

    /// Counts a request that was admitted as one call, and has turned out to be `calls` of them.
    pub async fn admit_more(&self, caller: &Grant, calls: usize) -> Result<()> {
        if calls <= 1 {
            return Ok(());
        }
        let limit = caller.rate_limit();
        if limit.0.iter().any(|window| (window.requests as usize) < calls) {
            METRICS.count_refusal(REFUSAL_LABEL);
            let cause = format!("counts as {calls} calls, and your rate limit is {limit}");
            return Err(Error::too_large("query", cause));
        }
        self.admit(caller, calls - 1).await
    }

    async fn take(&self, caller: &Grant, window: Window, calls: u32) -> Result<()> {
        let subject = caller.subject();
        let shared = self
            .permits
            .get_or_insert_with(&(subject, window), || Ok::<_, Error>(Arc::default()))?;
        let mut permits = shared.lock().await;
        if permits.window_ends.is_none_or(|end| end <= Instant::now()) {
            *permits = Permits::default();
        }
        if permits.left < calls && !permits.is_exhausted {
            let wanted = i64::from((window.requests / 100).max(calls - permits.left));
            let take = sqlx::query_as(include_str!("sql/take_permits.sql"))
                .bind(subject)
                .bind(window.seconds as i32)
                .bind(wanted);
            let mut connection = self.pool.acquire_for(caller.owner()).await?;
            let taken = connection.run(TAKE_TIMEOUT, async move |db| {
                db.read_committed(async move |db| Ok(take.fetch_one(db).await?)).await
            });
            let (used, seconds_left): (i64, f64) = taken.await?;
            let excess = used - i64::from(window.requests);
            *permits = Permits {
                left: permits.left + (wanted - excess).clamp(0, wanted) as u32,
                is_exhausted: excess >= 0,
                window_ends: Some(Instant::now() + Duration::from_secs_f64(seconds_left.max(0.0))),
            };
        }
        if permits.left < calls {
            METRICS.count_refusal(REFUSAL_LABEL);
            let retry_after =
                permits.window_ends.map_or(Duration::ZERO, |end| end - Instant::now());
            return Err(Error::RateLimited { retry_after });
        }
        permits.left -= calls;
        Ok(())
    }
}

pub const EXPIRED_WINDOWS: ExpiredRows =
    ExpiredRows { table: "rate_windows", condition: "ends_at < now()" };

/// Counts failed token requests on this node, to spare the database their queries. A secret that the node
/// knows to be right is never refused, so a stranger cannot lock a client out.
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
            METRICS.count_refusal("failed_token_requests");
            return Err(Error::RateLimited { retry_after: window_ends - now });
        }
        self.0.insert(source, (window_ends, failures + 1));
        Ok(())
    }
}
