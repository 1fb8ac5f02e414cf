//! Publishes a stream of events in order, one batch at a time, and says how far it got.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{anyhow, bail};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use tokio::time::{Instant, timeout_at};

use super::batch::Batch;
use super::input::Input;
use super::records::Records;
use crate::cli::output::print;
use crate::cli::remote::failure::{Failure, Refusal};
use crate::cli::remote::gateway_client::GatewayClient;

/// How long an event from a pipe waits for others to share its batch.
const LINGER: Duration = Duration::from_millis(50);

pub async fn publish(gateway: &mut GatewayClient, input: Input, skip: u64) -> anyhow::Result<()> {
    let mut run = Run {
        gateway,
        progress: progress_bar(input.size)?,
        input,
        batch: Batch::default(),
        skip,
        published: 0,
        duplicates: 0,
    };
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
        outcome = run.publish_all() => outcome,
    };
    run.progress.finish_and_clear();
    outcome.inspect_err(|_| eprintln!("{}", run.progress_summary()))?;

    let new = events(run.published - run.duplicates);
    let elapsed = run.progress.elapsed();
    match run.duplicates {
        0 => eprintln!("Published {new} in {elapsed:.1?}."),
        known => eprintln!(
            "Published {new} in {elapsed:.1?}, and left out {} whose idempotency key was known.",
            HumanCount(known)
        ),
    }
    Ok(())
}

struct Run<'a> {
    gateway: &'a mut GatewayClient,
    input: Input,
    progress: ProgressBar,
    /// What has been read and not yet acknowledged.
    batch: Batch,
    skip: u64,
    published: u64,
    duplicates: u64,
}

impl Run<'_> {
    async fn publish_all(&mut self) -> anyhow::Result<()> {
        let mut records = Records::default();
        let mut read = 0;
        let mut flush_at = Instant::now();
        while !records.has_ended() {
            let chunk = if self.input.size.is_some() || self.batch.lines.is_empty() {
                self.input.next_chunk().await?
            } else if let Ok(chunk) = timeout_at(flush_at, self.input.next_chunk()).await {
                chunk?
            } else {
                self.flush().await?;
                continue;
            };
            self.progress.inc(chunk.as_ref().map_or(0, Vec::len) as u64);
            records.feed(chunk.as_deref());

            while let Some(record) =
                records.next().map_err(|malformed| anyhow!("{}, {malformed}", self.input.name))?
            {
                read += 1;
                if read <= self.skip {
                    continue;
                }
                if !self.batch.has_room_for(record.json) {
                    self.flush().await?;
                }
                if self.batch.lines.is_empty() {
                    flush_at = Instant::now() + LINGER;
                }
                self.batch.push(record.line, record.json);
            }
        }
        if read < self.skip {
            bail!("--skip is {}, but {} holds {}", self.skip, self.input.name, events(read));
        }
        self.flush().await
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        if self.batch.lines.is_empty() {
            return Ok(());
        }
        let announce = |notice| self.progress.suspend(|| eprintln!("{notice}"));
        let sent = self.batch.send(self.gateway, announce).await;
        let published = sent.map_err(|failure| self.locate(failure))?;

        self.batch = Batch::default();
        self.published += published.len() as u64;
        self.duplicates += published.iter().filter(|event| event.duplicate).count() as u64;
        self.progress.set_message(events(self.published));
        if io::stdout().is_terminal() {
            return Ok(());
        }
        let ids: Vec<_> = published.iter().map(|event| event.event_id.to_string()).collect();
        print(ids.join("\n"))
    }

    /// Names the event that the gateway refused, if it refused one.
    fn locate(&self, failure: Failure) -> anyhow::Error {
        let Failure::Refused(Refusal { index: Some(index), .. }) = failure else {
            return failure.into();
        };
        let Some(line) = self.batch.lines.get(index) else { return failure.into() };
        let number = self.skip + self.published + index as u64 + 1;
        anyhow!("{}, line {line} (event {number}): {failure}", self.input.name)
    }

    /// What was and was not published, and how to go on.
    fn progress_summary(&self) -> String {
        let done = self.skip + self.published;
        let published = match (self.published, self.skip) {
            (0, _) if !self.batch.in_doubt => return "Nothing was published.".into(),
            (0, _) => String::new(),
            (_, skip) => format!("Events {} to {done} were published. ", skip + 1),
        };
        if !self.batch.in_doubt {
            return format!("{published}The rest were not; to go on, add --skip {done}.");
        }
        let first = done + 1;
        let last = done + self.batch.lines.len() as u64;
        format!(
            "{published}Events {first} to {last} got no answer: either all or none of them were \
             published. The rest were not; to go on, add --skip {last} or --skip {done}."
        )
    }
}

/// The bar is drawn only when standard error is a terminal.
fn progress_bar(size: Option<u64>) -> anyhow::Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{wide_bar} {percent:>3}%  {msg}  {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg}  {elapsed}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_message(events(0)))
}

fn events(count: u64) -> String {
    format!("{} event{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
