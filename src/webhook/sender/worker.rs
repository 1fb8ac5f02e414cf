//! Sends one webhook's events. It is the only task on any node that does, so its count of requests in
//! flight is the endpoint's.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use super::Sender;
use super::attempt::{self, Finished, Target};
use super::flights::Flights;
use super::recorder::{Pause, Record, Standing};
use super::request::KEEP_ALIVE;
use super::retries::{Content, Job, Retries};
use super::slot::{Orders, Slot};
use crate::auth::Grant;
use crate::error::Error;
use crate::event::EventId;
use crate::metrics::METRICS;
use crate::tail::{Progress, Reader};
use crate::webhook::Webhook;
use crate::webhook::delivery::{self, Status};

const PAUSE_AFTER_FAILING: TimeDelta = TimeDelta::days(5);
/// How soon to look again when the node may not send.
const HOLD: Duration = Duration::from_millis(100);
/// A worker that waits this long on its receiver gives back its page of the log.
const SLOW_RECEIVER: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    sender: Arc<Sender>,
    slot: Arc<Slot>,
    webhook: Arc<Webhook>,
    grant: Option<Grant>,
    target: Target,
    reader: Reader,
    /// The reader reached the tail, and the roster has reported no event since.
    is_caught_up: bool,
    retries: Retries,
    /// Retries and first attempts take turns.
    is_retry_turn: bool,
    flights: Flights,
    standing: Standing,
    answered_at: Option<Instant>,
    /// This worker has paused the webhook, and the database has yet to say so.
    has_paused: bool,
    must_stop: bool,
}

impl Worker {
    pub fn new(sender: Arc<Sender>, slot: Arc<Slot>, webhook: Arc<Webhook>) -> Self {
        let Webhook { cursor, last_success_at, failing_since, missed_events_before, .. } = *webhook;
        let mut retries = Retries::default();
        if webhook.has_retries {
            retries.expect(Utc::now());
        }
        Self {
            target: Target::new(&sender, &webhook),
            reader: reader(&sender, &webhook, cursor),
            standing: Standing { cursor, last_success_at, failing_since, missed_events_before },
            sender,
            slot,
            webhook,
            grant: None,
            is_caught_up: false,
            retries,
            is_retry_turn: true,
            flights: Flights::default(),
            answered_at: None,
            has_paused: false,
            must_stop: false,
        }
    }

    /// Returns the webhook's id once asked to stop, with nothing in flight.
    pub async fn run(mut self) -> Uuid {
        loop {
            self.take_news();
            while let Some(pending) = self.flights.announce(self.webhook.id) {
                self.report(Some(pending));
            }
            let has_room = self.flights.count() < self.webhook.max_concurrency as usize;
            let may_start =
                has_room && !self.must_stop && self.grant.is_some() && !self.webhook.url.is_empty();
            let has_work = self.retries.has_due() || (self.is_active() && !self.is_caught_up);
            if may_start && has_work && self.sender.may_send() {
                // One step at a time, so that every attempt starts under the latest orders.
                self.step().await;
                continue;
            }
            if self.flights.count() == 0 {
                self.report(None);
                if self.must_stop {
                    return self.webhook.id;
                }
            }
            let wait = match self.retries.next_at() {
                _ if may_start && has_work => Some(HOLD),
                Some(at) if may_start => Some((at - Utc::now()).to_std().unwrap_or_default()),
                _ => self.reader.holds_page().then_some(SLOW_RECEIVER),
            };
            let wake_at = wait
                .map(|wait| Instant::now() + wait)
                .into_iter()
                .chain(self.flights.next_announcement())
                .min();
            tokio::select! {
                biased;
                Some(finished) = self.flights.land() => self.finish(finished),
                () = self.slot.bell.notified() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => self.reader.release_page(),
            }
        }
    }

    fn is_active(&self) -> bool {
        self.webhook.is_active() && !self.has_paused
    }

    fn take_news(&mut self) {
        // In this order: the roster rings the slot before it moves `dispatched`.
        let dispatched = self.is_caught_up.then(|| *self.sender.dispatched.lock());
        let news = self.slot.take();
        if let Some(dispatched) = dispatched {
            self.reader.skip_to(news.read_from.unwrap_or(dispatched));
            self.is_caught_up = news.read_from.is_none();
        }
        self.must_stop |= news.must_stop;
        let Some(Orders { webhook, grant }) = news.orders else { return };
        self.retries.reload();
        if webhook.has_retries {
            self.retries.expect(Utc::now());
        }
        if webhook.version != self.webhook.version {
            self.target = Target::new(&self.sender, &webhook);
            self.reader = reader(&self.sender, &webhook, self.reader.cursor());
            (self.has_paused, self.standing.failing_since) = (false, None);
        }
        (self.webhook, self.grant) = (webhook, grant);
    }

    /// Starts an attempt, or does one read towards the next.
    async fn step(&mut self) {
        let has_events = self.is_active() && !self.is_caught_up;
        if has_events && !(self.is_retry_turn && self.retries.has_due()) {
            self.is_retry_turn = true;
            return self.read_next().await;
        }
        if let Some(job) = self.retries.pop() {
            self.is_retry_turn = false;
            return self.start(job, false);
        }
        let (in_flight, is_active) = (self.flights.delivery_ids(), self.is_active());
        Box::pin(self.retries.load(&self.sender, self.webhook.id, is_active, in_flight)).await;
    }

    async fn read_next(&mut self) {
        let (filter, grant, mut found) = (&self.webhook.filter, self.grant.as_ref(), None);
        let (reader, mut has_waited) = (&mut self.reader, false);
        let progress = poll_fn(|cx| {
            let progress = reader.poll_read(cx, true, |event| {
                if !(filter.admits(&event.route)
                    && grant.is_some_and(|grant| grant.sees(&event.route)))
                {
                    return ControlFlow::Continue(());
                }
                found = Some(event.clone());
                ControlFlow::Break(())
            });
            has_waited |= progress.is_pending();
            progress
        });
        match (progress.await, found) {
            // Reading the table took time, in which the orders or the lease may have changed.
            (_, Some(event)) if has_waited => self.reader.step_back(event.id),
            (_, Some(event)) => {
                let event_id = event.id;
                METRICS.webhook_lag_seconds.observe(event_id.age().as_seconds_f64());
                let (delivery_id, content) =
                    (delivery::id(event_id, self.webhook.id), Content::Event(event));
                self.start(
                    Job { delivery_id, event_id, content, number: 1, is_last_chance: false },
                    true,
                );
            }
            (Ok(progress), None) => {
                self.is_caught_up = progress == Progress::CaughtUp;
                tokio::task::coop::consume_budget().await;
            }
            (Err(error), None) => {
                let Error::CursorExpired { oldest_available } = error else { return };
                tracing::warn!(webhook = %self.webhook.id, "retention removed events before they were sent");
                self.standing.missed_events_before =
                    Some(oldest_available.time() + TimeDelta::milliseconds(1));
                self.reader.skip_to(oldest_available);
            }
        }
    }

    fn start(&mut self, job: Job, is_first: bool) {
        let Some(grant) = &self.grant else { return };
        let is_warm = self.answered_at.is_some_and(|at| at.elapsed() < KEEP_ALIVE);
        let request = self.target.request(&job, grant, is_warm);
        let (transport, version) = (self.sender.transport.clone(), self.webhook.version);
        self.flights.launch(job, is_first, |job| attempt::make(transport, job, version, request));
    }

    fn finish(&mut self, finished: Finished) {
        let (id, version, is_gone, now) =
            (finished.job.delivery_id, finished.version, finished.is_gone(), Utc::now());
        self.answered_at = finished.was_answered().then(Instant::now);
        let record = finished.into_record(&self.webhook);
        record.next_attempt_at.into_iter().for_each(|at| self.retries.expect(at));
        if record.status == Status::Delivered {
            (self.standing.last_success_at, self.standing.failing_since) = (Some(now), None);
        } else if is_gone {
            self.pause(version, "The endpoint answered 410 Gone.");
        } else if now - *self.standing.failing_since.get_or_insert(now) >= PAUSE_AFTER_FAILING {
            self.pause(version, "Every attempt has failed for five days.");
        }
        self.report(Some((id, record)));
    }

    /// An answer from before an edit says nothing of the webhook as it is now.
    fn pause(&mut self, version: i32, reason: &'static str) {
        if version == self.webhook.version && self.is_active() {
            tracing::warn!(webhook = %self.webhook.id, reason, "pausing a webhook");
            self.sender.recorder.pause(Pause { webhook_id: self.webhook.id, version, reason });
            self.has_paused = true;
            self.retries.reload();
        }
    }

    /// The saved cursor stops before the oldest first attempt that is still in flight.
    fn report(&mut self, record: Option<(Uuid, Record)>) {
        let oldest = self.flights.oldest_first_attempt();
        let cursor = oldest.map_or(self.reader.cursor(), EventId::just_before);
        if record.is_some() || cursor != self.standing.cursor {
            self.standing.cursor = cursor;
            self.sender.recorder.note(self.webhook.id, self.standing, record);
        }
    }
}

fn reader(sender: &Sender, webhook: &Webhook, cursor: EventId) -> Reader {
    let mut reader =
        Reader::new(sender.tail.clone(), &webhook.organization, &[webhook.feed()], None);
    reader.skip_to(cursor);
    reader
}
