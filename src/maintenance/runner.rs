//! Runs the jobs that are due, a batch of each in turn. Every node has a runner.

use std::time::{Duration, Instant};

use sqlx::PgConnection;
use sqlx::types::Json;
use tokio::time::sleep_until;

use super::jobs::{Job, Progress};
use crate::infra::db::batch::{self, BatchSize, Step};
use crate::infra::db::{Database, Dedicated, OutageLog};
use crate::infra::error::{Error, Result};
use crate::log::retention_period::Retention;

/// How often the runner asks which jobs are due.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_secs(3);
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Runner {
    connection: Dedicated,
    /// In the order of [`Job::ALL`].
    jobs: Vec<JobState>,
}

struct JobState {
    job: Job,
    size: BatchSize,
    is_due: bool,
    /// When its last batch on this node failed, if it did.
    failed_at: Option<Instant>,
}

impl Runner {
    /// Returns once every job has its row.
    pub async fn start(database: &Database) -> Result<Self> {
        let mut connection = Dedicated::new(database, BATCH_TIMEOUT);
        let register = "insert into feedgate.maintenance_jobs (name) select unnest($1::text[])
                        except select name from feedgate.maintenance_jobs
                        order by 1 on conflict do nothing";
        let register = sqlx::query(register).bind(Job::ALL.map(Job::name));
        connection.read_committed(async move |db| Ok(register.execute(db).await?)).await?;
        let state =
            |job| JobState { job, size: BatchSize::default(), is_due: false, failed_at: None };
        Ok(Self { connection, jobs: Job::ALL.map(state).into() })
    }

    pub async fn run(mut self) {
        let outages = OutageLog::new("checking for maintenance");
        loop {
            let check_at = Instant::now() + CHECK_INTERVAL;
            if outages.note(self.find_due().await).is_ok() {
                loop {
                    for state in self.jobs.iter_mut().filter(|state| state.is_due) {
                        state.take_turn(&mut self.connection).await;
                    }
                    if Instant::now() >= check_at || self.jobs.iter().all(|state| !state.is_due) {
                        break;
                    }
                }
            }
            sleep_until(check_at.into()).await;
        }
    }

    async fn find_due(&mut self) -> Result<()> {
        let retention = self.connection.run(async |db| Retention::load(db).await).await?;
        let stored = self.connection.run(async |db| super::status::status(db).await).await?;
        for (state, stored) in self.jobs.iter_mut().zip(stored) {
            // A job is due half a check interval early, so that it runs on time on average. A negative age
            // means that the clock went back, and the job is then due.
            let interval = state.job.interval(retention) - CHECK_INTERVAL / 2;
            let is_recent = |age| (0.0..interval.as_secs_f64()).contains(&age);
            state.is_due = !stored.seconds_since_success.is_some_and(is_recent)
                && state.failed_at.is_none_or(|at| at.elapsed() > RETRY_AFTER);
        }
        Ok(())
    }
}

impl JobState {
    async fn take_turn(&mut self, connection: &mut Dedicated) {
        let job = self.job;
        let rows = self.size.rows();
        let began = Instant::now();
        match connection.run(async move |db| run_batch(db, job, rows).await).await {
            Ok(Some(step)) => {
                self.is_due = step == Step::More;
                if self.is_due {
                    self.size.adjust(began.elapsed());
                }
                if self.failed_at.take().is_some() {
                    tracing::info!(job = job.name(), "a maintenance job is working again");
                }
            }
            Ok(None) => self.is_due = false,
            Err(error) if self.size.shrink_after(&error) => {}
            Err(error) => {
                self.is_due = false;
                if self.failed_at.replace(Instant::now()).is_none() {
                    tracing::warn!(job = job.name(), %error, "a maintenance job is failing; retrying");
                }
                // If the database is unreachable, the failure cannot be recorded either.
                let _ = connection.run(async move |db| record_failure(db, job, &error).await).await;
            }
        }
    }
}

/// Runs one batch and saves the job's progress with it. `None` if another node is running this job.
async fn run_batch(db: &mut PgConnection, job: Job, rows: i64) -> Result<Option<Step>> {
    let mut transaction = batch::begin(db).await?;
    let lock =
        "select progress from feedgate.maintenance_jobs where name = $1 for update skip locked";
    let stored: Option<Option<Json<Progress>>> =
        sqlx::query_scalar(lock).bind(job.name()).fetch_optional(&mut *transaction).await?;
    let Some(stored) = stored else {
        transaction.commit().await?;
        return Ok(None);
    };
    let mut progress = stored.unwrap_or_default().0;
    let step = job.run_batch(&mut transaction, &mut progress, rows).await?;
    sqlx::query(include_str!("sql/save.sql"))
        .bind(job.name())
        .bind(Json(progress))
        .bind(step == Step::Done)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(Some(step))
}

async fn record_failure(db: &mut PgConnection, job: Job, error: &Error) -> Result<()> {
    let mut transaction = batch::begin(db).await?;
    let record = sqlx::query("update feedgate.maintenance_jobs set error = $2 where name = $1");
    record.bind(job.name()).bind(error.to_string()).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}
