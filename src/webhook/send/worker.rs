//! The task that sends one webhook's events, as its [`WorkerState`] directs.
//!
//! No other task on any node sends for that webhook, so this one's requests are all that the endpoint gets.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::attempt::{self, Finished, Target};
use super::context::SenderContext;
use super::http_client::KEEP_ALIVE;
use super::job::Job;
use super::load_retries;
use super::mailbox::{Config, Mailbox};
use super::recorder::{Record, WebhookProgress};
use super::worker_state::{Action, Rules, WorkerState};
use crate::event::EventId;
use crate::infra::error::Error;
use crate::infra::metrics::METRICS;
use crate::tail::{Progress, Reader};
use crate::webhook::Webhook;

/// A worker that has waited this long gives back its page of the log.
const RELEASE_PAGE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    context: Arc<SenderContext>,
    mailbox: Arc<Mailbox>,
    state: WorkerState,
    config: Config,
    target: Target,
    reader: Reader,
    attempts: JoinSet<Finished>,
    /// When the endpoint last answered. `None` if the last attempt got no answer.
    answered_at: Option<Instant>,
}

impl Worker {
    /// The worker starts with no grant, and sends nothing until it has read one from its mailbox.
    pub fn new(context: Arc<SenderContext>, mailbox: Arc<Mailbox>, webhook: Arc<Webhook>) -> Self {
        let Webhook { id, cursor, last_success_at, failing_since, missed_events_before, .. } =
            *webhook;
        let progress =
            WebhookProgress { cursor, last_success_at, failing_since, missed_events_before };
        let config = Config { webhook, grant: None };
        Self {
            state: WorkerState::new(id, rules(&config), progress),
            target: Target::new(&context, &config.webhook),
            reader: reader(&context, &config.webhook, cursor),
            context,
            mailbox,
            config,
            attempts: JoinSet::new(),
            answered_at: None,
        }
    }

    /// Runs until it has been asked to stop and nothing is in flight. Returns the webhook's id.
    pub async fn run(mut self) -> Uuid {
        let id = self.config.webhook.id;
        loop {
            // The mailbox is read before every action, so each attempt starts under the latest
            // configuration.
            let now = Utc::now();
            self.read_mailbox(now);
            while let Some(record) = self.state.take_pending_record(now) {
                self.save(Some(record));
            }
            match self.state.next_action(now, || self.context.may_send()) {
                Action::ReadEvent => self.read_event(now).await,
                Action::LoadRetries { is_active, in_flight } => {
                    let retries =
                        Box::pin(load_retries::load(&self.context, id, is_active, in_flight)).await;
                    self.state.on_retries_loaded(retries);
                }
                Action::Send(job) => self.send(job),
                Action::Wait { until } => self.wait(until, now).await,
                Action::Stop => {
                    self.save(None);
                    return id;
                }
            }
        }
    }

    fn read_mailbox(&mut self, now: DateTime<Utc>) {
        // The matcher writes to the mailbox before it moves `matched_to`, so this reads `matched_to` first.
        // In the other order, the worker could skip an event that was matched between the two reads.
        let matched_to = self.state.is_caught_up().then(|| self.context.matcher.matched_to());
        let updates = self.mailbox.take();
        if let Some(matched_to) = matched_to {
            self.reader.skip_to(updates.events_after.unwrap_or(matched_to));
        }
        if updates.events_after.is_some() {
            self.state.on_new_events();
        }
        if updates.must_stop {
            self.state.on_stop();
        }
        if let Some(config) = updates.config {
            if config.webhook.version != self.config.webhook.version {
                self.target = Target::new(&self.context, &config.webhook);
                self.reader = reader(&self.context, &config.webhook, self.reader.cursor());
            }
            self.state.on_config(rules(&config), config.webhook.has_retries, now);
            self.config = config;
        }
    }

    /// Reads up to the next event that the webhook wants, and starts its first attempt.
    async fn read_event(&mut self, now: DateTime<Utc>) {
        let Config { webhook, grant } = &self.config;
        let mut found = None;
        let mut has_waited = false;
        let read = poll_fn(|cx| {
            let progress = self.reader.poll_read(cx, true, |event| {
                let is_wanted = webhook.filter.admits(&event.route)
                    && grant.as_ref().is_some_and(|grant| grant.sees(&event.route));
                if !is_wanted {
                    return ControlFlow::Continue(());
                }
                found = Some(event.clone());
                ControlFlow::Break(())
            });
            has_waited |= progress.is_pending();
            progress
        });
        match (read.await, found) {
            // The configuration or the lease may have changed while Postgres was being read. So the event
            // is put back, and is read again after the loop has checked both.
            (_, Some(event)) if has_waited => self.reader.step_back(event.id),
            (_, Some(event)) => {
                METRICS.webhook_lag_seconds.observe(event.id.age().as_seconds_f64());
                let job = Job::first_attempt(webhook.id, event);
                self.state.on_first_attempt(&job, now);
                self.send(job);
            }
            (Ok(progress), None) => {
                if progress == Progress::CaughtUp {
                    self.state.on_caught_up();
                }
                tokio::task::coop::consume_budget().await;
            }
            (Err(Error::CursorExpired { oldest_available }), None) => {
                tracing::warn!(webhook = %webhook.id, "retention removed events before they were sent");
                self.state.on_events_missed(oldest_available.into());
                self.reader.skip_to(oldest_available.into());
            }
            (Err(_), None) => {}
        }
    }

    fn send(&mut self, job: Job) {
        let grant = self.config.grant.as_ref().expect("the rules start no attempt without a grant");
        let may_reuse_connection = self.answered_at.is_some_and(|at| at.elapsed() < KEEP_ALIVE);
        let request = self.target.request(&job, grant, may_reuse_connection);
        self.attempts.spawn(attempt::make(
            self.context.http.clone(),
            job,
            self.config.webhook.version,
            request,
        ));
    }

    async fn wait(&mut self, until: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        if self.state.is_idle() {
            self.save(None);
        }
        let until_due = until.map(|at| (at - now).to_std().unwrap_or_default());
        let until_release = self.reader.holds_page().then_some(RELEASE_PAGE_AFTER);
        let limit = [until_due, until_release].into_iter().flatten().min();
        tokio::select! {
            biased;
            Some(finished) = self.attempts.join_next() => self.finish(finished.expect("attempts do not panic")),
            () = self.mailbox.notify.notified() => {}
            () = sleep(limit.unwrap_or_default()), if limit.is_some() => self.reader.release_page(),
        }
    }

    fn finish(&mut self, finished: Finished) {
        self.answered_at = finished.was_answered().then(Instant::now);
        let version = finished.version;
        let is_gone = finished.is_gone();
        let record = finished.into_record(&self.config.webhook);
        if let Some(pause) = self.state.on_attempt_finished(&record, version, is_gone, Utc::now()) {
            tracing::warn!(webhook = %pause.webhook_id, reason = pause.reason, "pausing a webhook");
            self.context.recorder.pause(pause);
        }
        self.save(Some(record));
    }

    /// Gives the recorder the webhook's progress, if there is a record or the cursor has moved.
    fn save(&mut self, record: Option<Record>) {
        let saved_cursor = self.state.saved_cursor();
        let progress = self.state.progress(self.reader.cursor());
        if record.is_some() || progress.cursor != saved_cursor {
            self.context.recorder.note(self.config.webhook.id, progress, record);
        }
    }
}

fn rules(Config { webhook, grant }: &Config) -> Rules {
    Rules {
        version: webhook.version,
        can_send: grant.is_some() && !webhook.url.is_empty(),
        is_active: webhook.is_active(),
        max_in_flight: webhook.max_concurrency as usize,
    }
}

fn reader(context: &SenderContext, webhook: &Webhook, cursor: EventId) -> Reader {
    let mut reader =
        Reader::new(context.tail.clone(), &webhook.organization, &[webhook.feed()], None);
    reader.skip_to(cursor);
    reader
}
