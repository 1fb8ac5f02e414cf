//! When each job last succeeded, and why it is failing if it is.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::jobs::Job;
use crate::infra::error::Result;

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
