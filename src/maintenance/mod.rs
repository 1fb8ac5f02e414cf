//! Keeps every table from growing for ever.
//!
//! Each [job](jobs) works in small batches. A batch is one transaction, which also saves where the next
//! one starts, so any node can carry on. It waits only briefly for a lock. Jobs take turns, and one that
//! fails holds up no other.

mod jobs;
mod runner;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

pub use runner::Runner;

use crate::error::Result;
use jobs::Job;

#[derive(sqlx::FromRow)]
pub struct JobStatus {
    pub name: String,
    /// When the job last found nothing left to do.
    pub succeeded_at: Option<DateTime<Utc>>,
    /// How long ago that was, by the database's clock.
    pub seconds_since_success: Option<f64>,
    /// Why its last batch failed, if it did.
    pub error: Option<String>,
}

/// Every job of this release, in the order in which they run.
pub async fn status(db: &mut PgConnection) -> Result<Vec<JobStatus>> {
    let query = sqlx::query_as(include_str!("sql/status.sql")).bind(Job::ALL.map(Job::name));
    Ok(query.fetch_all(db).await?)
}
