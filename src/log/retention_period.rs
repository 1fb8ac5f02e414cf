//! How long events are kept.

use std::str::FromStr;
use std::time::Duration;

use sqlx::PgConnection;

use crate::infra::db;
use crate::infra::error::Result;

const MIN_PARTITION: Duration = Duration::from_secs(600);

/// How long events are kept, by time of arrival.
#[derive(Debug, Clone, Copy)]
pub struct Retention(Duration);

impl FromStr for Retention {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let period =
            humantime::parse_duration(text).map_err(|cause| format!("{cause}; try 30d or 12h"))?;
        match period.as_secs() {
            0 => Err("must be 1s or more".into()),
            seconds if seconds > 40 * 365 * 86400 => Err("must be under 40 years".into()),
            _ => Ok(Self(period)),
        }
    }
}

impl Retention {
    pub async fn load(db: &mut PgConnection) -> Result<Self> {
        let query = sqlx::query_scalar("select period_ms from feedgate.retention");
        let period_ms: i64 = query.fetch_one(db).await?;
        Ok(Self(Duration::from_millis(period_ms as u64)))
    }

    /// Makes this the retention of every node.
    pub async fn store(self, db: &mut PgConnection) -> Result<()> {
        let mut transaction = db::begin(db).await?;
        let update = sqlx::query("update feedgate.retention set period_ms = $1");
        update.bind(self.0.as_millis() as i64).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub fn period(self) -> Duration {
        self.0
    }

    /// How often the retention jobs run. It is often enough that an event outlives the period by at most a
    /// tenth of it, or by 5 s for a short period.
    pub fn interval(self) -> Duration {
        (self.0 / 200).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }

    pub(super) fn partition_width(self) -> Duration {
        (self.0 / 12).max(MIN_PARTITION)
    }

    /// The age at which an event is deleted by row, if its partition has not been dropped by then.
    ///
    /// Dropping a partition is far cheaper. Rows are deleted under a retention shorter than two hours,
    /// after it has been shortened, and while a long transaction keeps a partition from being dropped.
    pub(super) fn deletion_age(self) -> Duration {
        if self.0 / 12 < MIN_PARTITION { self.0 } else { self.0 + self.0 / 11 }
    }
}

impl std::fmt::Display for Retention {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.as_secs() {
            seconds if seconds % 86400 == 0 => write!(f, "{}d", seconds / 86400),
            seconds => humantime::format_duration(Duration::from_secs(seconds)).fmt(f),
        }
    }
}
