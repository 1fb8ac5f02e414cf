//! `feedgate status`: reports on the log, the outbox, maintenance and webhooks. It changes nothing.

use std::fmt::Write;
use std::time::Duration;

use chrono::TimeDelta;
use indicatif::{HumanBytes, HumanCount, HumanDuration};
use sqlx::PgConnection;

use crate::access::AccessCache;
use crate::cli::settings::DatabaseArgs;
use crate::infra::db::{self, Database};
use crate::log::retention_period::Retention;
use crate::log::{self, Heads, History, remove_expired};
use crate::maintenance;
use crate::publish::outbox;
use crate::webhook;

/// A webhook further behind than this is listed.
const LAGGING: TimeDelta = TimeDelta::seconds(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArgs,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let connector = self.database.connector()?.accepting_read_only();
        let db = &mut db::open_without_migrating(&connector).await?;
        let heads = Heads::read(db).await?;
        let database = Database::new(connector);
        database.set_server(heads.server);

        let mut report = String::new();
        describe_log(&mut report, db, &heads).await?;
        describe_outbox(&mut report, db).await?;
        describe_maintenance(&mut report, db).await?;
        describe_webhooks(&mut report, db, &History::new(&database, 1)).await?;
        super::output::print(report.trim_end())
    }
}

async fn describe_log(
    report: &mut String,
    db: &mut PgConnection,
    heads: &Heads,
) -> anyhow::Result<()> {
    let head = heads.head;
    writeln!(report, "Log head:        {head} ({})", head.time().format("%F %T UTC"))?;
    let log::Size { events, bytes, partitions } = log::Size::measure(db).await?;
    let events = HumanCount(events as u64);
    let bytes = HumanBytes(bytes as u64);
    writeln!(report, "Log size:        about {events} events, {bytes}, {partitions} partitions")?;
    writeln!(report, "Retention:       {}", Retention::load(db).await?)?;
    match remove_expired::oldest_event_age(db).await? {
        Some(age) => {
            writeln!(report, "Oldest event:    {} old", format_duration(age.as_seconds_f64()))?
        }
        None => writeln!(report, "Oldest event:    none")?,
    }
    Ok(())
}

async fn describe_outbox(report: &mut String, db: &mut PgConnection) -> anyhow::Result<()> {
    writeln!(report, "Outbox backlog:  {}", outbox::backlog(db).await?)?;
    let rejects = outbox::rejects(db).await?;
    writeln!(report, "Outbox rejects:  {}", rejects.iter().map(|(_, count)| count).sum::<i64>())?;
    for (reason, count) in rejects.iter().take(10) {
        writeln!(report, "  {count} x {reason:?}")?;
    }
    Ok(())
}

async fn describe_maintenance(report: &mut String, db: &mut PgConnection) -> anyhow::Result<()> {
    let jobs = maintenance::status(db).await?;
    let failing = jobs.iter().filter(|job| job.error.is_some()).count();
    writeln!(report, "Maintenance:     {} jobs, {failing} failing", jobs.len())?;
    for job in jobs {
        match job.seconds_since_success {
            Some(seconds) => {
                write!(report, "  {:<20} succeeded {} ago", job.name, format_duration(seconds))?
            }
            None => write!(report, "  {:<20} has not succeeded yet", job.name)?,
        }
        match job.error {
            Some(error) => writeln!(report, "; failing: {error:?}")?,
            None => writeln!(report)?,
        }
    }
    Ok(())
}

async fn describe_webhooks(
    report: &mut String,
    db: &mut PgConnection,
    history: &History,
) -> anyhow::Result<()> {
    let access = AccessCache::default();
    access.load_all(db, 0).await?;
    let webhooks = webhook::all(db).await?;
    let mut lagging = Vec::new();
    let mut paused = Vec::new();
    for webhook in &webhooks {
        let name = format!("{} of {:?}", webhook.id, webhook.organization);
        if !webhook.is_active() {
            let reason = webhook.paused_reason.as_deref().unwrap_or("by its client.");
            paused.push(format!("{name} is paused: {reason}"));
        } else if let lag = webhook::lag(history, &access, webhook).await?
            && lag > LAGGING
        {
            lagging.push(format!("{name} is lagging by {} s", lag.num_seconds()));
        }
    }
    writeln!(
        report,
        "Webhooks:        {}, {} lagging, {} paused",
        webhooks.len(),
        lagging.len(),
        paused.len()
    )?;
    for line in lagging.iter().chain(&paused) {
        writeln!(report, "  {line}")?;
    }
    Ok(())
}

/// Formats a duration. From two days up it uses days and hours, because "4 weeks" would be hard to compare
/// with a retention of 30 days.
fn format_duration(seconds: f64) -> String {
    let seconds = seconds.max(0.0) as u64;
    match seconds / 86400 {
        0 | 1 => HumanDuration(Duration::from_secs(seconds)).to_string(),
        days => format!("{days} days {} hours", seconds % 86400 / 3600),
    }
}
