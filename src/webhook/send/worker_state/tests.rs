//! The state machine against a model of the log, the delivery rows and the endpoint.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::event::{Event, Route};
use crate::infra::budget::{Budget, Owner, Shares};
use crate::webhook::send::unsent::Unsent;

const EVENTS: i64 = 30;

struct Model {
    rng: fastrand::Rng,
    now: DateTime<Utc>,
    state: WorkerState,
    rules: Rules,
    /// Events have the ticks 1, 2, 3 and so on.
    published: i64,
    read_to: i64,
    unsent: Unsent,
    /// Each with the webhook's version when it started.
    in_flight: Vec<(Job, i32)>,
    /// When each failed delivery is due, by its event's tick.
    rows: BTreeMap<i64, DateTime<Utc>>,
    recorded: BTreeSet<i64>,
    settled: BTreeSet<i64>,
    is_paused: bool,
}

fn id(tick: i64) -> EventId {
    EventId::from_tick(tick, 1 << 63)
}

fn job(tick: i64) -> Job {
    let memory = Budget::new("memory", 0, Shares::of_turns(1.0)).empty(Owner::NODE);
    Job::first_attempt(
        Uuid::nil(),
        Event::new(id(tick), Route::example(None, None), "{}".into()).into(),
        memory,
    )
}

impl Model {
    fn new(seed: u64) -> Self {
        let rules = Rules { version: 1, can_send: true, is_active: true, max_in_flight: 3 };
        let progress = WebhookProgress {
            cursor: id(0),
            last_success_at: None,
            failing_since: None,
            missed_events_before: None,
        };
        Self {
            rng: fastrand::Rng::with_seed(seed),
            now: DateTime::UNIX_EPOCH,
            state: WorkerState::new(Uuid::nil(), rules, progress),
            rules,
            published: 0,
            read_to: 0,
            unsent: Unsent::default(),
            in_flight: Vec::new(),
            rows: BTreeMap::new(),
            recorded: BTreeSet::new(),
            settled: BTreeSet::new(),
            is_paused: false,
        }
    }

    fn publish(&mut self) {
        self.published = EVENTS.min(self.published + 1);
        self.state.on_new_events();
    }

    fn configure(&mut self, can_send: bool, is_active: bool) {
        self.rules = Rules {
            version: self.rules.version + 1,
            can_send,
            is_active,
            max_in_flight: self.rng.usize(1..5),
        };
        self.is_paused = !is_active;
        self.state.on_config(self.rules, !self.rows.is_empty(), self.now);
    }

    /// Carries out the next action, and returns whether that was to stop.
    fn act(&mut self, node_may_send: bool) -> bool {
        let job = match self.state.next_action(self.now, || node_may_send) {
            Action::ReadEvent if self.read_to < self.published => {
                self.read_to += 1;
                if !self.unsent.needs_first_attempt(id(self.read_to)) {
                    return false;
                }
                self.unsent.remove(id(self.read_to));
                let job = job(self.read_to);
                self.state.on_first_attempt(&job, self.now);
                job
            }
            Action::Send(job) => {
                assert!(self.rows[&job.event_id.tick()] <= self.now, "a retry is not made early");
                job
            }
            Action::ReadEvent => {
                self.state.on_caught_up();
                return false;
            }
            Action::LoadRetries { is_active, in_flight } => {
                self.load_retries(is_active, &in_flight);
                return false;
            }
            Action::Wait { .. } => return false,
            Action::Stop => return true,
        };
        assert!(node_may_send && self.rules.can_send && !self.is_paused);
        assert!(self.in_flight.len() < self.rules.max_in_flight);
        assert!(self.in_flight.iter().all(|(other, _)| other.delivery_id != job.delivery_id));
        self.in_flight.push((job, self.rules.version));
        false
    }

    fn load_retries(&mut self, is_active: bool, in_flight: &[Uuid]) {
        let mut retries = Retries::default();
        for (&tick, &due_at) in &self.rows {
            if !is_active || in_flight.contains(&job(tick).delivery_id) {
                continue;
            }
            if due_at <= self.now {
                retries.due.push_back(job(tick))
            } else {
                retries.note_due_at(due_at)
            }
        }
        self.state.on_retries_loaded(retries);
    }

    fn finish_one(&mut self, status: Status) {
        if self.in_flight.is_empty() {
            return;
        }
        let (job, version) = self.in_flight.swap_remove(self.rng.usize(..self.in_flight.len()));
        let tick = job.event_id.tick();
        let next_attempt_at = (status == Status::Failed).then(|| self.now + TimeDelta::seconds(1));
        self.recorded.insert(tick);
        self.rows.remove(&tick);
        match next_attempt_at {
            Some(at) => drop(self.rows.insert(tick, at)),
            None => assert!(self.settled.insert(tick), "a settled delivery is not sent again"),
        }
        let record = Record {
            delivery_id: job.delivery_id,
            webhook_id: Uuid::nil(),
            event_id: job.event_id,
            event_type: "a.b".into(),
            status,
            next_attempt_at,
            attempt: None,
        };
        let is_gone = status == Status::Exhausted;
        let pause = self.state.on_attempt_finished(&record, version, is_gone, self.now);
        assert_eq!(pause.is_some(), is_gone && version == self.rules.version && !self.is_paused);
        self.is_paused |= pause.is_some();
    }

    fn fail_to_make_one(&mut self) {
        if self.in_flight.is_empty() {
            return;
        }
        let (job, _) = self.in_flight.swap_remove(self.rng.usize(..self.in_flight.len()));
        if let Some(event) = self.state.on_attempt_not_made(job.delivery_id, self.now) {
            self.unsent.add(event, id(self.read_to));
            self.read_to = self.read_to.min(event.tick() - 1);
        }
    }

    fn take_random_step(&mut self) {
        match self.rng.u8(..40) {
            0 => {
                let can_send = self.rng.u8(..5) > 0;
                let is_active = self.rng.u8(..5) > 0;
                self.configure(can_send, is_active);
            }
            1 => self.finish_one(Status::Exhausted),
            2..6 => self.finish_one(Status::Failed),
            6 => self.fail_to_make_one(),
            7..12 => self.finish_one(Status::Delivered),
            12..16 => self.publish(),
            16..20 => self.now += TimeDelta::milliseconds(400),
            other => assert!(!self.act(other > 22)),
        }
        let cursor = self.state.progress(id(self.read_to)).cursor;
        assert!(
            (1..=cursor.tick()).all(|tick| self.recorded.contains(&tick)),
            "the cursor passes only recorded events"
        );
    }
}

#[test]
fn every_event_is_settled_once_within_the_rules_and_the_cursor_never_passes_an_unrecorded_one() {
    for seed in 0..300 {
        let mut model = Model::new(seed);
        for _ in 0..300 {
            model.take_random_step();
        }
        model.configure(true, true);
        for _ in 0..200 {
            model.now += TimeDelta::seconds(1);
            model.act(true);
            model.finish_one(Status::Delivered);
        }
        assert_eq!(model.settled, BTreeSet::from_iter(1..=model.published), "seed {seed}");
    }
}

#[test]
fn a_stopping_worker_starts_nothing_and_ends_exactly_when_nothing_is_in_flight() {
    for seed in 0..300 {
        let mut model = Model::new(seed);
        for _ in 0..100 {
            model.take_random_step();
        }
        model.state.on_stop();
        for left in (0..=model.in_flight.len()).rev() {
            assert_eq!(model.act(true), left == 0, "seed {seed}");
            assert_eq!(model.in_flight.len(), left, "seed {seed}");
            model.finish_one(Status::Failed);
        }
    }
}
