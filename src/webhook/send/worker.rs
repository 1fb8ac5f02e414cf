//! The task that sends one webhook's events, as its [`WorkerState`] directs.
//!
//! No other task on any node sends for that webhook, so this one's requests are all that the endpoint gets.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::attempt::{self, NotMade, Target};
use super::context::SenderContext;
use super::http_client::KEEP_ALIVE;
use super::job::Job;
use super::load;
use super::log_reader::{LogReader, Read};
use super::mailbox::Mailbox;
use super::outcome::Finished;
use super::permits::Permits;
use super::record::WebhookProgress;
use super::worker_state::{Action, Load, Rules, WorkerState};
use crate::access::Grant;
use crate::event::Event;
use crate::infra::error::Error;
use crate::infra::metrics::METRICS;
use crate::tail::Progress;
use crate::webhook::Webhook;
use crate::webhook::delivery::Status;

/// A worker that has waited this long gives back its page of the log, and its idle connections.
const RELEASE_AFTER: Duration = Duration::from_secs(1);
/// A worker whose read takes longer than this sees to its attempts and retries in between.
const READ_TIMEOUT: Duration = Duration::from_secs(1);
/// The HTTP client looks for idle connections only now and then, so one can stay open for this long.
const CONNECTIONS_CLOSED_AFTER: Duration = KEEP_ALIVE.saturating_mul(2);
const REST_AFTER_FAILED_LOAD: TimeDelta = TimeDelta::milliseconds(500);
const REST_FOR_RECORDER: TimeDelta = TimeDelta::milliseconds(50);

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
    log: LogReader,
    permits: Permits,
    attempts: JoinSet<Result<Finished, NotMade>>,
    /// When the endpoint last answered. `None` if the last attempt got no answer.
    answered_at: Option<Instant>,
    /// What was last given to the recorder.
    saved: WebhookProgress,
}

impl Worker {
    /// The worker starts with no grant, and works one out before its first action.
    pub fn new(context: Arc<SenderContext>, mailbox: Arc<Mailbox>, webhook: Arc<Webhook>) -> Self {
        let Webhook {
            cursor,
            last_success_at,
            failing_since,
            missed_events_before,
            sender_state,
            ..
        } = *webhook;
        let saved = WebhookProgress {
            cursor,
            last_success_at,
            failing_since,
            missed_events_before,
            sender_state,
        };
        Self {
            state: WorkerState::new(rules(&webhook, false), saved, webhook.stored_work, Utc::now()),
            target: Target::new(&context, &webhook),
            log: LogReader::new(context.tail.clone(), &webhook),
            permits: Permits::new(&context.resources, &webhook),
            context,
            mailbox,
            webhook,
            grant: None,
            journal_number: None,
            attempts: JoinSet::new(),
            answered_at: None,
            saved,
        }
    }

    /// Runs until it has been asked to stop and nothing is in flight. Returns the webhook's id.
    pub async fn run(mut self) -> Uuid {
        loop {
            self.permits.wait_for_cpu().await;
            // The mailbox is read before every action, so each attempt starts under the latest
            // configuration.
            let now = Utc::now();
            self.read_mailbox(now);
            let events = self.state.take_events_to_read_again();
            if !events.is_empty() {
                self.log.read_again(&self.webhook, &events);
            }
            let is_busy = !self.state.is_idle();
            let may_start = || self.context.may_send() && self.permits.get_turn(is_busy);
            let action = self.state.next_action(now, may_start);
            self.save(now, matches!(action, Action::Wait { .. } | Action::Stop));
            match action {
                Action::ReadEvent => self.read_event(now).await,
                Action::LookAhead => self.look_ahead().await,
                Action::Load(request) => self.load(request).await,
                Action::Send(job) => self.send(job),
                Action::Wait { until } => self.wait(until, now).await,
                Action::Stop => return self.webhook.id,
            }
        }
    }

    fn read_mailbox(&mut self, now: DateTime<Utc>) {
        // The matcher writes to the mailbox before it moves `matched_to`, so this reads `matched_to` first.
        // In the other order, the worker could skip an event that was matched between the two reads.
        let matched_to = self.state.is_caught_up().then(|| self.context.matcher.matched_to());
        let updates = self.mailbox.take(self.state.is_caught_up());
        if let Some(matched_to) = matched_to {
            self.log.reader.skip_to(updates.events_after.unwrap_or(matched_to));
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
                self.log.restart(&webhook);
            }
            self.webhook = webhook;
        }
        let had_grant = self.grant.is_some();
        self.update_grant();
        if is_changed || self.grant.is_some() != had_grant {
            self.state.on_config(
                rules(&self.webhook, self.grant.is_some()),
                self.webhook.stored_work,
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

    /// Reads up to the next event that the webhook wants, and starts its first attempt if its turn has come.
    async fn read_event(&mut self, now: DateTime<Utc>) {
        let Some(event) = self.next_wanted_event().await else { return };
        // An event that needs a CPU turn or memory is put back, and is read again once the worker has that.
        if !self.permits.may_sign(event.envelope.len()) {
            return self.log.reader.step_back(event.id);
        }
        let Some(memory) = self.permits.take_memory(Job::memory_for(event.size())) else {
            return self.log.reader.step_back(event.id);
        };
        self.log.unsent.remove(event.id);
        METRICS.webhook_lag_seconds.observe(event.id.age().as_seconds_f64());
        let job = Job::first_attempt(self.webhook.id, self.webhook.order_by, event, memory);
        match self.state.on_event_read(job, now) {
            Some(job) => self.send(job),
            None if self.context.recorder.is_half_full() => self.state.rest(REST_FOR_RECORDER, now),
            None => tokio::task::coop::consume_budget().await,
        }
    }

    async fn look_ahead(&mut self) {
        self.permits.release();
        if let Some(event) = self.next_wanted_event().await {
            self.log.reader.step_back(event.id);
            self.state.on_waiting_event();
        }
    }

    /// Makes one step in the log. It returns `None` if that has found no event.
    async fn next_wanted_event(&mut self) -> Option<Arc<Event>> {
        let grant = self.grant.as_ref().expect("the rules read nothing without a grant");
        let mut has_waited = false;
        let read = poll_fn(|cx| {
            let read = self.log.poll_next(cx, &self.webhook, grant);
            if read.is_pending() {
                has_waited = true;
                self.permits.release_turn();
            }
            read
        });
        match timeout(READ_TIMEOUT, read).await {
            // The configuration or the lease may have changed while Postgres was being read. So the event
            // is put back, and is read again after the loop has checked both.
            Ok(Ok(Read::Wanted(event))) if has_waited => self.log.reader.step_back(event.id),
            Ok(Ok(Read::Wanted(event))) => return Some(event),
            Ok(Ok(Read::Nothing(progress))) => {
                if progress == Progress::CaughtUp {
                    self.state.on_caught_up();
                }
                tokio::task::coop::consume_budget().await;
            }
            Ok(Err(Error::CursorExpired { oldest_available })) => {
                // A paused webhook finds this out again when it resumes.
                if self.webhook.is_active() {
                    tracing::warn!(webhook = %self.webhook.id, "retention removed events before they were sent");
                    self.state.on_events_missed(oldest_available.into());
                }
                self.log.reader.skip_to(oldest_available.into());
            }
            Ok(Err(_)) => {}
            Err(_) => self.permits.release(),
        }
        None
    }

    async fn load(&mut self, request: Load) {
        let Some(memory) = self.permits.take_memory(Job::MOST_MEMORY) else { return };
        self.permits.release_turn();
        match Box::pin(load::load(&self.context, &self.webhook, request, memory)).await {
            Ok(loaded) => self.state.on_loaded(loaded, Utc::now()),
            Err(_) => self.state.rest(REST_AFTER_FAILED_LOAD, Utc::now()),
        }
    }

    fn send(&mut self, job: Job) {
        let grant = self.grant.as_ref().expect("the rules start no attempt without a grant");
        let mut request = self.target.request(&job, grant);
        if let Ok(request) = &mut request {
            request.may_keep_connection =
                self.permits.may_keep_connections(self.state.in_flight_count());
        }
        let turn = self.permits.take_turn(job.content.envelope().len());
        self.attempts.spawn(attempt::make(self.context.http.clone(), job, request, turn));
    }

    async fn wait(&mut self, mut until: Option<DateTime<Utc>>, now: DateTime<Utc>) {
        if self.permits.is_waiting() {
            // The grant wakes the worker, so it need not keep asking.
            until = self.state.next_change_at();
        } else {
            self.permits.release();
        }
        self.permits.end_cpu_turn();
        let until_due = until.map(|at| (at - now).to_std().unwrap_or_default());
        let until_release = self.time_until_release();
        let limit = [until_due, until_release].into_iter().flatten().min();
        tokio::select! {
            biased;
            Some(ended) = self.attempts.join_next() => self.finish(ended.expect("attempts do not panic")),
            () = self.mailbox.notify.notified() => {}
            () = self.permits.granted() => {}
            () = sleep(limit.unwrap_or_default()), if limit.is_some() => {
                if limit == until_release {
                    self.release_unused();
                }
            }
        }
    }

    /// When a waiting worker should next look for something to give back.
    fn time_until_release(&self) -> Option<Duration> {
        let holds_memory = self.log.reader.holds_page() || self.permits.is_waiting_for_memory();
        (holds_memory || self.permits.keeps_connections()).then_some(RELEASE_AFTER)
    }

    fn release_unused(&mut self) {
        self.log.reader.release_page();
        // Otherwise the client's workers could all be waiting for the memory that the others hold.
        if self.permits.is_waiting_for_memory() {
            self.log.reader.drop_page();
            self.state.unload(Utc::now());
        }
        if self.answered_at.is_none_or(|at| at.elapsed() > CONNECTIONS_CLOSED_AFTER)
            && self.state.is_idle()
        {
            self.permits.release_connections();
        }
    }

    fn finish(&mut self, ended: Result<Finished, NotMade>) {
        let webhook = &self.webhook;
        match ended {
            Ok(finished) => {
                self.answered_at = finished.outcome.is_answer().then(Instant::now);
                count_attempt(webhook, self.state.on_attempt_finished(finished, Utc::now()));
            }
            Err(NotMade { delivery_id, cause }) => {
                tracing::warn!(webhook = %webhook.id, cause, "this node could not make an attempt; it will try again");
                self.state.on_attempt_not_made(delivery_id, Utc::now());
            }
        }
    }

    /// Gives the recorder any changes, with the webhook's progress. A worker that `will_wait` with nothing in
    /// flight gives it the progress in any case.
    fn save(&mut self, now: DateTime<Utc>, will_wait: bool) {
        let changes = self.state.take_changes(now);
        if changes.is_empty() && !(will_wait && self.state.is_idle()) {
            return;
        }
        if let Some(pause) = changes.pause {
            tracing::warn!(webhook = %self.webhook.id, reason = pause.reason, "pausing a webhook");
        }
        let progress = self.state.progress(self.log.cursor(), self.log.looked_ahead_to());
        if !changes.is_empty() || progress != self.saved {
            self.context.recorder.note(&self.webhook, progress, changes);
            self.saved = progress;
        }
    }
}

fn count_attempt(webhook: &Webhook, status: Status) {
    let outcome = if status == Status::Pending { Status::Failed } else { status };
    METRICS.webhook_attempts.get_or_create(&[("outcome", outcome.as_str())]).inc();
    if status != Status::Delivered {
        METRICS.organizations.get(&webhook.organization).webhook_failures.add(1);
    }
}

fn rules(webhook: &Webhook, has_grant: bool) -> Rules {
    Rules {
        version: webhook.version,
        schedule_version: webhook.schedule_version,
        has_grant,
        has_url: !webhook.url.is_empty(),
        is_active: webhook.is_active(),
        max_in_flight: webhook.max_concurrency as usize,
        rate_per_second: webhook.rate_per_second,
        order_by: webhook.order_by,
        retry_schedule: webhook.retry_schedule.clone(),
    }
}
