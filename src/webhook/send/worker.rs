//! The task that sends one webhook's events, as its [`WorkerState`] directs.
//!
//! No other task on any node sends for that webhook, so this one's requests are all that the endpoint gets.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::attempt::{self, Finished, NotMade, Target};
use super::context::SenderContext;
use super::http_client::KEEP_ALIVE;
use super::job::Job;
use super::load_retries;
use super::mailbox::Mailbox;
use super::permits::Permits;
use super::recorder::{Record, WebhookProgress};
use super::unsent::Unsent;
use super::worker_state::{Action, Rules, WorkerState};
use crate::access::Grant;
use crate::event::EventId;
use crate::infra::error::Error;
use crate::infra::metrics::METRICS;
use crate::tail::{Progress, Reader};
use crate::webhook::Webhook;

/// A worker that has waited this long gives back its page of the log, and its idle connections.
const RELEASE_AFTER: Duration = Duration::from_secs(1);
/// A worker whose read takes longer than this sees to its attempts and retries in between.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// The HTTP client looks for idle connections only now and then, so one can stay open for this long.
const CONNECTIONS_CLOSED_AFTER: Duration = KEEP_ALIVE.saturating_mul(2);

pub(super) struct Worker {
    context: Arc<SenderContext>,
    mailbox: Arc<Mailbox>,
    state: WorkerState,
    webhook: Arc<Webhook>,
    /// `None` while the client is suspended.
    grant: Option<Grant>,
    /// The access cache's number when `grant` was worked out.
    journal_number: Option<i64>,
    target: Target,
    reader: Reader,
    unsent: Unsent,
    permits: Permits,
    attempts: JoinSet<Result<Finished, NotMade>>,
    /// When the endpoint last answered. `None` if the last attempt got no answer.
    answered_at: Option<Instant>,
}

impl Worker {
    /// The worker starts with no grant, and works one out before its first action.
    pub fn new(context: Arc<SenderContext>, mailbox: Arc<Mailbox>, webhook: Arc<Webhook>) -> Self {
        let Webhook { id, cursor, last_success_at, failing_since, missed_events_before, .. } =
            *webhook;
        let progress =
            WebhookProgress { cursor, last_success_at, failing_since, missed_events_before };
        Self {
            state: WorkerState::new(id, rules(&webhook, false), progress),
            target: Target::new(&context, &webhook),
            reader: reader(&context, &webhook, cursor),
            unsent: Unsent::default(),
            permits: Permits::new(&context.resources, &webhook),
            context,
            mailbox,
            webhook,
            grant: None,
            journal_number: None,
            attempts: JoinSet::new(),
            answered_at: None,
        }
    }

    /// Runs until it has been asked to stop and nothing is in flight. Returns the webhook's id.
    pub async fn run(mut self) -> Uuid {
        let id = self.webhook.id;
        loop {
            self.permits.wait_for_cpu().await;
            // The mailbox is read before every action, so each attempt starts under the latest
            // configuration.
            let now = Utc::now();
            self.read_mailbox(now);
            while let Some(record) = self.state.take_pending_record(now) {
                self.save(Some(record));
            }
            let is_busy = !self.state.is_idle();
            let may_start = || self.context.may_send() && self.permits.get_turn(is_busy);
            match self.state.next_action(now, may_start) {
                Action::ReadEvent => self.read_event(now).await,
                Action::LoadRetries { is_active, in_flight } => {
                    if let Some(memory) = self.permits.take_memory(Job::MOST_MEMORY) {
                        self.permits.release_turn();
                        let load =
                            load_retries::load(&self.context, id, is_active, in_flight, memory);
                        self.state.on_retries_loaded(Box::pin(load).await);
                    }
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
        let is_changed = updates.config.is_some();
        if let Some(webhook) = updates.config {
            if webhook.version != self.webhook.version {
                self.target = Target::new(&self.context, &webhook);
                self.reader = reader(&self.context, &webhook, self.reader.cursor());
            }
            self.webhook = webhook;
        }
        let had_grant = self.grant.is_some();
        self.update_grant();
        if is_changed || self.grant.is_some() != had_grant {
            self.state.on_config(
                rules(&self.webhook, self.grant.is_some()),
                self.webhook.has_retries,
                now,
            );
        }
    }

    fn update_grant(&mut self) {
        let journal_number = self.context.access.journal_number();
        if self.journal_number != Some(journal_number) {
            self.grant = self.context.access.client_grant(self.webhook.client_id).ok();
            self.journal_number = Some(journal_number);
        }
    }

    /// Reads up to the next event that the webhook wants, and starts its first attempt.
    async fn read_event(&mut self, now: DateTime<Utc>) {
        let webhook = &self.webhook;
        let grant = &self.grant;
        let journal_number = self.journal_number.unwrap_or_default();
        let mut found = None;
        let mut has_waited = false;
        let read = poll_fn(|cx| {
            let progress = self.reader.poll_read(cx, true, journal_number, |event| {
                let is_wanted = self.unsent.needs_first_attempt(event.id)
                    && grant.as_ref().is_some_and(|grant| grant.sees(&event.route))
                    && webhook.filter.admits(event);
                if !is_wanted {
                    return ControlFlow::Continue(());
                }
                found = Some(event.clone());
                ControlFlow::Break(())
            });
            if progress.is_pending() {
                has_waited = true;
                self.permits.release_turn();
            }
            progress
        });
        let Ok(progress) = timeout(READ_TIMEOUT, read).await else { return self.permits.release() };
        match (progress, found) {
            // The configuration or the lease may have changed while Postgres was being read. So the event
            // is put back, and is read again after the loop has checked both. So is one that needs a CPU turn.
            (_, Some(event)) if has_waited || !self.permits.may_sign(event.envelope.len()) => {
                self.reader.step_back(event.id)
            }
            (_, Some(event)) => {
                let Some(memory) = self.permits.take_memory(Job::memory_for(event.size())) else {
                    return self.reader.step_back(event.id);
                };
                self.unsent.remove(event.id);
                METRICS.webhook_lag_seconds.observe(event.id.age().as_seconds_f64());
                let job = Job::first_attempt(webhook.id, event, memory);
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
        let grant = self.grant.as_ref().expect("the rules start no attempt without a grant");
        let may_reuse_connection = self.answered_at.is_some_and(|at| at.elapsed() < KEEP_ALIVE);
        let mut request = self.target.request(&job, grant, may_reuse_connection);
        if let Ok(request) = &mut request
            && !self.permits.may_keep_connections(self.state.in_flight().count())
        {
            request.close_connection_afterwards();
        }
        let http = self.context.http.clone();
        let turn = self.permits.take_turn(job.content.envelope().len());
        self.attempts.spawn(attempt::make(http, job, self.webhook.version, request, turn));
    }

    async fn wait(&mut self, mut until: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        if self.state.is_idle() {
            self.save(None);
        }
        if self.permits.is_waiting() {
            // The grant wakes the worker, so it need not keep asking.
            until = self.state.in_flight().next_pending_at();
        } else {
            self.permits.release();
        }
        self.permits.end_cpu_turn();
        let until_due = until.map(|at| (at - now).to_std().unwrap_or_default());
        let limit = [until_due, self.time_until_release()].into_iter().flatten().min();
        tokio::select! {
            biased;
            Some(ended) = self.attempts.join_next() => match ended.expect("attempts do not panic") {
                Ok(finished) => self.finish(finished),
                Err(not_made) => self.repeat_later(not_made),
            },
            () = self.mailbox.notify.notified() => {}
            () = self.permits.granted() => {}
            () = sleep(limit.unwrap_or_default()), if limit.is_some() => self.release_unused(),
        }
    }

    /// When a waiting worker should next look for something to give back.
    fn time_until_release(&self) -> Option<Duration> {
        let holds_memory = self.reader.holds_page() || self.permits.is_waiting_for_memory();
        (holds_memory || self.permits.keeps_connections()).then_some(RELEASE_AFTER)
    }

    fn release_unused(&mut self) {
        self.reader.release_page();
        // Otherwise the client's workers could all be waiting for the memory that the others hold.
        if self.permits.is_waiting_for_memory() {
            self.reader.drop_page();
            self.state.unload_retries(Utc::now());
        }
        if self.answered_at.is_none_or(|at| at.elapsed() > CONNECTIONS_CLOSED_AFTER)
            && self.state.is_idle()
        {
            self.permits.release_connections();
        }
    }

    fn repeat_later(&mut self, NotMade { delivery_id, cause }: NotMade) {
        let webhook = &self.webhook;
        tracing::warn!(webhook = %webhook.id, cause, "this node could not make an attempt; it will try again");
        if let Some(event) = self.state.on_attempt_not_made(delivery_id, Utc::now()) {
            self.reader =
                reader(&self.context, webhook, self.unsent.add(event, self.reader.cursor()));
        }
    }

    fn finish(&mut self, finished: Finished) {
        self.answered_at = finished.was_answered().then(Instant::now);
        let version = finished.version;
        let is_gone = finished.is_gone();
        let record = finished.into_record(&self.webhook);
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
            self.context.recorder.note(self.webhook.id, progress, record);
        }
    }
}

fn rules(webhook: &Webhook, has_grant: bool) -> Rules {
    Rules {
        version: webhook.version,
        can_send: has_grant && !webhook.url.is_empty(),
        is_active: webhook.is_active(),
        max_in_flight: webhook.max_concurrency as usize,
    }
}

fn reader(context: &SenderContext, webhook: &Webhook, cursor: EventId) -> Reader {
    let mut reader =
        Reader::new(context.tail.clone(), webhook.owner(), &[webhook.feed()], None, None);
    reader.skip_to(cursor);
    reader
}
