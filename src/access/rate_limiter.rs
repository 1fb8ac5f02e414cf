//! Counts requests against their rate limits. The counts are in Postgres, so they hold across nodes.
//!
//! A node reserves a hundredth of a limit with each query, and remembers a refusal until its window ends.
//! For example, under `5000/h` it makes one query for every 50 requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use uuid::Uuid;

use super::grant::Grant;
use super::rate_limit::{RateLimit, Window};
use crate::infra::db::Pool;
use crate::infra::db::batch::ExpiredRows;
use crate::infra::error::{Error, Result};

const TAKE_TIMEOUT: Duration = Duration::from_secs(10);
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

    /// Counts one call against the caller's allowance.
    pub async fn admit(&self, caller: &Grant) -> Result<()> {
        let limit = caller.backend().map_or(RateLimit::for_users(), |client| client.rate_limit());
        for window in &limit.0 {
            Box::pin(self.take(caller.subject(), *window)).await?;
        }
        Ok(())
    }

    async fn take(&self, subject: Uuid, window: Window) -> Result<()> {
        let shared = self
            .permits
            .get_or_insert_with(&(subject, window), || Ok::<_, Error>(Arc::default()))?;
        let mut permits = shared.lock().await;
        if permits.window_ends.is_none_or(|end| end <= Instant::now()) {
            *permits = Permits::default();
        }
        if permits.left == 0 && !permits.is_exhausted {
            let wanted = i64::from((window.requests / 100).max(1));
            let take = sqlx::query_as(include_str!("sql/take_permits.sql"))
                .bind(subject)
                .bind(window.seconds as i32)
                .bind(wanted);
            let mut connection = self.pool.acquire().await?;
            let taken = connection.run(TAKE_TIMEOUT, async move |db| {
                db.read_committed(async move |db| Ok(take.fetch_one(db).await?)).await
            });
            let (used, seconds_left): (i64, f64) = taken.await?;
            let excess = used - i64::from(window.requests);
            *permits = Permits {
                left: (wanted - excess).clamp(0, wanted) as u32,
                is_exhausted: excess >= 0,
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
            return Err(Error::RateLimited { retry_after: window_ends - now });
        }
        self.0.insert(source, (window_ends, failures + 1));
        Ok(())
    }
}
