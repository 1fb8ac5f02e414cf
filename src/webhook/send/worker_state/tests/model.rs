//! A model of what surrounds the state machine: the log, the database and the worker.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use crate::event::{Event, EventId, Route};
use crate::infra::budget::{Budget, Owner, Shares};
use crate::webhook::OrderKey;
use crate::webhook::configuration::StoredWork;
use crate::webhook::delivery::Status;
use crate::webhook::send::job::{Job, JobDetails, Origin};
use crate::webhook::send::outcome::{Finished, Outcome};
use crate::webhook::send::record::{Changes, Record, WebhookNotice, WebhookProgress};
use crate::webhook::send::unsent::Unsent;
use crate::webhook::send::worker_state::{Action, Load, Loaded, Rules, WorkerState};

/// Events have the ticks 1, 2, 3 and so on, and this many users take turns in them.
pub const USERS: i64 = 4;

pub struct Model {
    pub now: DateTime<Utc>,
    pub rules: Rules,
    pub state: WorkerState,
    pub published: i64,
    pub in_flight: Vec<JobDetails>,
    /// The tick and the time of every request.
    pub requests: Vec<(i64, DateTime<Utc>)>,
    /// By their events' ticks.
    pub rows: BTreeMap<i64, Record>,
    pub notices: Vec<WebhookNotice>,
    pub stored: WebhookProgress,
    uncommitted: Vec<(WebhookProgress, Changes)>,
    read_to: EventId,
    unsent: Unsent,
}

fn id(tick: i64) -> EventId {
    EventId::from_tick(tick, 1 << 63)
}

/// The default policy of a partner.
pub fn rules(max_in_flight: usize, order_by: OrderKey) -> Rules {
    Rules {
        version: 1,
        schedule_version: 0,
        has_grant: true,
        has_url: true,
        is_active: true,
        max_in_flight,
        rate_per_second: None,
        order_by,
        retry_schedule: vec![1, 5, 30, 120],
    }
}

pub fn answer(status: u16, retry_after: Option<u64>) -> Outcome {
    Outcome::Answered { status, body: None, retry_after: retry_after.map(Duration::from_secs) }
}

impl Model {
    pub fn new(rules: Rules) -> Self {
        let now = DateTime::UNIX_EPOCH + TimeDelta::days(1);
        let stored = WebhookProgress { cursor: id(0), ..WebhookProgress::default() };
        Self {
            now,
            state: WorkerState::new(rules.clone(), stored, StoredWork::default(), now),
            rules,
            published: 0,
            in_flight: Vec::new(),
            requests: Vec::new(),
            rows: BTreeMap::new(),
            notices: Vec::new(),
            stored,
            uncommitted: Vec::new(),
            read_to: id(0),
            unsent: Unsent::default(),
        }
    }

    pub fn publish(&mut self, count: i64) {
        self.published += count;
        self.state.on_new_events();
    }

    pub fn count(&self, status: Status) -> i64 {
        self.rows.values().filter(|row| row.status == status).count() as i64
    }

    fn stored_work(&self) -> StoredWork {
        StoredWork {
            has_retries: self.rows.values().any(|row| row.next_attempt_at.is_some()),
            has_ordered: self.rows.values().any(|row| row.delivery.order_key.is_some()),
            ..StoredWork::default()
        }
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.rules);
        self.rules.version += 1;
        self.state.on_config(self.rules.clone(), self.stored_work(), self.now);
    }

    /// Loses all that is not committed, and starts a new worker.
    pub fn crash(&mut self) {
        self.uncommitted.clear();
        self.in_flight.clear();
        self.read_to = self.stored.cursor;
        self.unsent = Unsent::default();
        self.state =
            WorkerState::new(self.rules.clone(), self.stored, self.stored_work(), self.now);
    }

    /// Does what `feedgate.record_progress` does.
    pub fn commit(&mut self) {
        for (progress, changes) in std::mem::take(&mut self.uncommitted) {
            self.stored =
                WebhookProgress { cursor: progress.cursor.max(self.stored.cursor), ..progress };
            for record in changes.records {
                let tick = record.delivery.event_id.tick();
                let replaces = |row: &Record| {
                    let joins_queue =
                        row.delivery.order_key.is_none() && record.delivery.order_key.is_some();
                    record.attempt_count() > row.attempt_count()
                        || (row.attempt_count() == 0 && joins_queue)
                };
                if self.rows.get(&tick).is_none_or(replaces) {
                    self.rows.insert(tick, record);
                }
            }
            for delivery in changes.excused_failures {
                if let Some(row) = self.rows.get_mut(&EventId::from(delivery).tick()) {
                    row.next_attempt_at = row.next_attempt_at.min(Some(self.now));
                    if row.delivery.excused_attempts < row.attempt_count().min(100) {
                        row.delivery.excused_attempts += 1;
                    }
                }
            }
            self.notices.extend(changes.notices);
        }
    }

    /// Carries out the next action. Returns it if it is to wait or to stop.
    pub fn act(&mut self, node_may_send: bool) -> Option<Action> {
        for event in self.state.take_events_to_read_again() {
            self.read_to = self.unsent.add(event, self.read_to);
        }
        let action = self.state.next_action(self.now, || node_may_send);
        let changes = self.state.take_changes(self.now);
        self.uncommitted.push((self.state.progress(self.read_to, None), changes));
        let job = match action {
            Action::Send(job) => job,
            Action::ReadEvent => self.read()?,
            Action::LookAhead => {
                self.state.on_waiting_event();
                return None;
            }
            Action::Load(request) => {
                self.commit();
                let loaded = self.load(request);
                self.state.on_loaded(loaded, self.now);
                return None;
            }
            Action::Wait { .. } | Action::Stop => return Some(action),
        };
        assert!(node_may_send && self.rules.has_grant && self.rules.is_active);
        assert!(self.in_flight.len() < self.rules.max_in_flight);
        self.requests.push((job.details.event_id.tick(), self.now));
        self.in_flight.push(job.details);
        None
    }

    fn job(&self, tick: i64) -> Job {
        let memory = Budget::new("memory", 0, Shares::of_turns(1.0)).empty(Owner::NODE);
        let route = Route::example(Some(&(tick % USERS).to_string()), None);
        let event = Event::new(id(tick), route, "{}".into());
        Job::first_attempt(Uuid::nil(), self.rules.order_by, event.into(), memory)
    }

    fn read(&mut self) -> Option<Job> {
        let tick = self.read_to.tick() + 1;
        if tick > self.published {
            self.state.on_caught_up();
            return None;
        }
        self.read_to = id(tick);
        if !self.unsent.needs_first_attempt(id(tick)) {
            return None;
        }
        self.unsent.remove(id(tick));
        self.state.on_event_read(self.job(tick), self.now)
    }

    fn job_of_row(&self, row: &Record) -> Job {
        let details = JobDetails {
            origin: Origin::Row,
            number: row.attempt_count() + 1,
            ..row.delivery.clone()
        };
        Job { details, ..self.job(row.delivery.event_id.tick()) }
    }

    fn queue(&self, key: i64) -> impl Iterator<Item = &Record> {
        self.rows.values().filter(move |row| row.delivery.order_key == Some(key))
    }

    fn load(&self, request: Load) -> Loaded {
        match request {
            Load::Retries(wanted) => {
                let mut rows = Vec::from_iter(self.rows.values().filter(|row| {
                    wanted.is_active
                        && row.next_attempt_at.is_some()
                        && !wanted.in_flight.contains(&row.delivery.delivery_id)
                }));
                let now = Some(self.now);
                rows.sort_by_key(|row| {
                    row.next_attempt_at.max(now.filter(|_| wanted.is_oldest_first))
                });
                let due = rows.iter().take(3).take_while(|row| row.next_attempt_at <= now).count();
                Loaded::Retries {
                    due: rows[..due].iter().map(|row| self.job_of_row(row)).collect(),
                    next_at: rows.get(due).and_then(|row| row.next_attempt_at),
                    has_ping: false,
                }
            }
            Load::Queued { keys } => {
                let (mut jobs, mut blocked, mut emptied) =
                    (VecDeque::new(), Vec::new(), Vec::new());
                for key in keys {
                    match self.queue(key).next().map(|row| row.next_attempt_at) {
                        None => emptied.push(key),
                        Some(Some(_)) => blocked.push(key),
                        Some(None) => {
                            let rows = self
                                .queue(key)
                                .take(3)
                                .take_while(|row| row.next_attempt_at.is_none());
                            jobs.extend(rows.map(|row| self.job_of_row(row)));
                        }
                    }
                }
                Loaded::Queued { jobs, blocked, emptied }
            }
            Load::StuckKeys => {
                // Going backwards leaves each key's first row in the map.
                let rows = self.rows.values().rev();
                let firsts: BTreeMap<_, _> = rows
                    .filter_map(|row| {
                        Some((row.delivery.order_key?, row.next_attempt_at.is_none()))
                    })
                    .collect();
                Loaded::StuckKeys(firsts.into_iter().collect())
            }
            Load::Bulk { .. } | Load::Reschedule { .. } => {
                unreachable!("the model asks for neither")
            }
        }
    }

    /// Ends the attempt at this place among those in flight.
    pub fn finish(&mut self, place: usize, outcome: Outcome) {
        let delivery_id = self.in_flight.remove(place).delivery_id;
        let finished = Finished { delivery_id, at: self.now, took: Duration::ZERO, outcome };
        self.state.on_attempt_finished(finished, self.now);
    }

    pub fn fail_to_make(&mut self, place: usize) {
        self.state.on_attempt_not_made(self.in_flight.remove(place).delivery_id, self.now);
    }

    /// Lets time pass, with an endpoint that answers at once. It is given the event's tick and the time.
    pub fn run_for(
        &mut self,
        seconds: i64,
        mut endpoint: impl FnMut(i64, DateTime<Utc>) -> Outcome,
    ) {
        let end = self.now + TimeDelta::seconds(seconds);
        for _ in 0..1_000_000 {
            let Some(Action::Wait { until }) = self.act(true) else { continue };
            if let Some(first) = self.in_flight.first() {
                let outcome = endpoint(first.event_id.tick(), self.now);
                self.finish(0, outcome);
                continue;
            }
            self.commit();
            self.now = until.map_or(end, |until| until.min(end));
            if self.now == end {
                return;
            }
        }
        panic!("the worker never comes to rest");
    }
}
