//! `feedgate status`: reports on the log, the outbox, maintenance, webhooks and consumers. It changes nothing.

mod consumers;
mod duration;
mod webhooks;

use std::fmt::Write;

use indicatif::{HumanBytes, HumanCount};
use sqlx::PgConnection;

use super::history;
use crate::cli::settings::DatabaseArgs;
use crate::infra::db;
use crate::log::retention_period::Retention;
use crate::log::{self, Heads, remove_expired};
use crate::maintenance;
use crate::publish::outbox;
use crate::publish::outbox::violations::Violations;
use duration::format_duration;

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
        let history = history::open(connector, db).await?;

        let mut report = String::new();
        describe_log(&mut report, db, &heads).await?;
        describe_outbox(&mut report, db).await?;
        describe_maintenance(&mut report, db).await?;
        webhooks::describe(&mut report, db, &history, &heads).await?;
        consumers::describe(&mut report, db, &history, heads.head).await?;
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
    let violations = outbox::violations::list(db).await?;
    let total: i64 = violations.iter().map(|it| it.count).sum();
    writeln!(report, "Broke a schema:  {total} (events from SQL)")?;
    for Violations { organization, event, count, cause } in violations.iter().take(10) {
        writeln!(report, "  {count} x {event:?} of {organization:?}, the last with {cause:?}")?;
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
