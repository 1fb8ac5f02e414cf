use std::fmt::Write;

use chrono::TimeDelta;
use indicatif::{HumanBytes, HumanCount};

use crate::auth::Directory;
use crate::auth::journal::Changes;
use crate::config::DatabaseArgs;
use crate::log::{self, History, Pulse};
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
        let database = self.database.database()?;
        let db = &mut database.migrate().await?;
        let mut report = String::new();

        let (head, size) = (Pulse::take(db).await?.head, log::Size::measure(db).await?);
        writeln!(report, "Log head:        {head} ({})", head.time().format("%F %T UTC"))?;
        let (events, bytes) = (HumanCount(size.events as u64), HumanBytes(size.bytes as u64));
        writeln!(
            report,
            "Log size:        about {events} events, {bytes}, {} partitions",
            size.partitions
        )?;
        writeln!(report, "Outbox backlog:  {}", outbox::backlog(db).await?)?;
        let rejects = outbox::rejects(db).await?;
        writeln!(
            report,
            "Outbox rejects:  {}",
            rejects.iter().map(|(_, count)| count).sum::<i64>()
        )?;
        for (reason, count) in rejects.iter().take(10) {
            writeln!(report, "  {count} x {reason:?}")?;
        }

        let (directory, history) = (Directory::default(), History::new(&database));
        directory.apply(db, &Changes::Unknown, 0).await?;
        let (webhooks, mut lagging, mut paused) = (webhook::all(db).await?, Vec::new(), Vec::new());
        for webhook in &webhooks {
            let name = format!("{} of {:?}", webhook.id, webhook.organization);
            if !webhook.is_active() {
                paused.push(format!(
                    "{name} is paused: {}",
                    webhook.paused_reason.as_deref().unwrap_or("by its client.")
                ));
            } else if let lag = webhook::lag(&history, &directory, webhook).await?
                && lag > LAGGING
            {
                lagging.push(format!("{name} is lagging by {} s", lag.num_seconds()));
            }
        }
        write!(
            report,
            "Webhooks:        {}, {} lagging, {} paused",
            webhooks.len(),
            lagging.len(),
            paused.len()
        )?;
        for line in lagging.iter().chain(&paused) {
            write!(report, "\n  {line}")?;
        }
        super::print(report)
    }
}
