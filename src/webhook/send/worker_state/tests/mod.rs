//! The state machine against endpoints that fail in different ways.

mod model;

use std::collections::BTreeSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::Action;
use crate::webhook::OrderKey;
use crate::webhook::delivery::Status;
use crate::webhook::send::outcome::Outcome;
use crate::webhook::send::record::WebhookNotice;
use model::{Model, USERS, answer, rules};

const HOUR: i64 = 3600;

/// The seconds from each request to the next.
fn gaps(model: &Model) -> Vec<i64> {
    model.requests.windows(2).map(|pair| (pair[1].1 - pair[0].1).num_seconds()).collect()
}

/// Checks that no event is accepted before an earlier one with the same key.
struct Receiver {
    accepted: BTreeSet<i64>,
    /// Events with one key are this many ticks apart.
    step: Option<i64>,
}

impl Receiver {
    fn accept(&mut self, tick: i64) -> Outcome {
        if let Some(step) = self.step {
            assert!(tick <= step || self.accepted.contains(&(tick - step)), "{tick} came early");
        }
        self.accepted.insert(tick);
        answer(204, None)
    }
}

fn take_random_step(model: &mut Model, receiver: &mut Receiver, rng: &mut fastrand::Rng) {
    let attempt = (!model.in_flight.is_empty()).then(|| rng.usize(..model.in_flight.len()));
    match (rng.u8(..100), attempt) {
        (0, _) => model.edit(|rules| {
            rules.has_grant = rng.u8(..5) > 0;
            rules.is_active = rng.u8(..5) > 0;
            rules.max_in_flight = rng.usize(1..6);
        }),
        (1, _) if rng.bool() => model.crash(),
        (2, Some(place)) => model.fail_to_make(place),
        (3..7, Some(place)) => {
            model.finish(place, answer([500, 503, 429][rng.usize(..3)], rng.bool().then_some(1)));
        }
        (7..20, Some(place)) => {
            let outcome = receiver.accept(model.in_flight[place].event_id.tick());
            model.finish(place, outcome);
        }
        (20..24, _) => model.publish(rng.i64(1..4)),
        (24, _) if rng.u8(..10) == 0 => model.publish(200),
        (25..30, _) => model.now += TimeDelta::milliseconds(700),
        (30..35, _) => model.commit(),
        (other, _) => drop(model.act(other > 38)),
    }
}

fn random_start(seed: u64) -> (Model, Receiver, fastrand::Rng) {
    let (order_by, step) =
        [(OrderKey::None, None), (OrderKey::User, Some(USERS)), (OrderKey::All, Some(1))]
            [seed as usize % 3];
    let mut model = Model::new(rules(3, order_by));
    model.edit(|rules| rules.retry_schedule = vec![1; 100]);
    (model, Receiver { accepted: BTreeSet::new(), step }, fastrand::Rng::with_seed(seed))
}

#[test]
fn every_event_arrives_in_the_order_of_its_key_through_failures_edits_and_crashes() {
    for seed in 0..150 {
        let (mut model, mut receiver, mut rng) = random_start(seed);
        for _ in 0..1500 {
            take_random_step(&mut model, &mut receiver, &mut rng);
        }
        model.edit(|rules| (rules.has_grant, rules.is_active) = (true, true));
        model.run_for(HOUR, |tick, _| receiver.accept(tick));
        assert_eq!(receiver.accepted, BTreeSet::from_iter(1..=model.published), "seed {seed}");
        assert_eq!(model.count(Status::Delivered), model.published, "seed {seed}");
        assert_eq!(model.stored.cursor.tick(), model.published, "seed {seed}");
    }
}

#[test]
fn a_stopping_worker_starts_nothing_and_ends_exactly_when_nothing_is_in_flight() {
    for seed in 0..300 {
        let (mut model, mut receiver, mut rng) = random_start(seed);
        for _ in 0..200 {
            take_random_step(&mut model, &mut receiver, &mut rng);
        }
        model.state.on_stop();
        while !model.in_flight.is_empty() {
            assert!(matches!(model.act(true), Some(Action::Wait { .. })), "seed {seed}");
            model.finish(0, answer(500, None));
        }
        assert!(matches!(model.act(true), Some(Action::Stop)), "seed {seed}");
    }
}

#[test]
fn an_outage_of_any_length_and_kind_leaves_at_most_ten_dead_letters() {
    let failures: [fn() -> Outcome; 4] = [
        || Outcome::NoAnswer(String::new()),
        || answer(502, None),
        || answer(503, Some(1)),
        || answer(429, Some(900)),
    ];
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let order_by = [OrderKey::None, OrderKey::User, OrderKey::All][seed as usize % 3];
        let mut model = Model::new(rules(rng.usize(1..=64), order_by));
        let failure = failures[rng.usize(..failures.len())];
        let most_at_once = [1, 50][rng.usize(..2)];
        for _ in 0..20 {
            model.publish(rng.i64(1..=most_at_once));
            model.run_for(rng.i64(1..HOUR / 2), |_, _| failure());
            if rng.u8(..5) == 0 {
                model.crash();
            }
        }
        model.run_for(HOUR, |_, _| answer(204, None));
        assert!(model.count(Status::Exhausted) <= 10, "seed {seed}");
        assert_eq!(
            model.count(Status::Delivered) + model.count(Status::Exhausted),
            model.published
        );
    }
}

#[test]
fn probes_slow_down_to_one_a_minute_and_take_different_events() {
    let mut model = Model::new(rules(1, OrderKey::None));
    model.publish(1000);
    model.run_for(300, |_, _| answer(503, None));
    assert_eq!(gaps(&model)[9..], [1, 2, 4, 8, 16, 32, 60, 60, 60]);
    let probed = Vec::from_iter(model.requests[10..].iter().map(|(tick, _)| *tick));
    assert_eq!(probed, [11, 1, 12, 2, 13, 3, 14, 4, 15]);

    model.edit(|_| {});
    model.run_for(1, |_, _| answer(503, None));
    assert_eq!(model.requests.len(), 20);
    assert!(matches!(model.notices[..], [WebhookNotice::Held { .. }]));
}

#[test]
fn after_a_hold_the_oldest_events_go_first_and_the_rate_rises_gradually() {
    let mut model = Model::new(rules(64, OrderKey::None));
    model.publish(1000);
    model.run_for(100, |_, _| answer(502, None));
    model.requests.clear();
    model.run_for(100, |_, _| answer(204, None));

    let (_, recovered_at) = model.requests[0];
    let in_first_second =
        model.requests.iter().filter(|(_, at)| (*at - recovered_at).num_seconds() == 0);
    assert!((10..30).contains(&in_first_second.count()));
    assert!(model.requests[1..].is_sorted());
    assert_eq!(model.count(Status::Delivered), 1000);
    assert!(matches!(model.notices[..], [WebhookNotice::Held { .. }, WebhookNotice::Recovered]));
}

#[test]
fn a_lone_failing_event_follows_its_policy_exactly() {
    for (status, retry_after) in [(500, None), (503, None), (503, Some(1)), (429, Some(2))] {
        let mut model = Model::new(rules(4, OrderKey::None));
        model.edit(|rules| rules.retry_schedule = vec![5; 10]);
        model.publish(1);
        model.run_for(HOUR, |_, _| answer(status, retry_after));
        assert_eq!(gaps(&model), [5; 10]);
        assert_eq!(model.count(Status::Exhausted), 1);
    }
}

#[test]
fn failures_that_speak_of_the_event_hold_nothing_and_are_announced_once_a_minute() {
    let mut model = Model::new(rules(1, OrderKey::None));
    model.edit(|rules| rules.retry_schedule.clear());
    model.publish(100);
    model.run_for(59, |tick, _| answer([400, 500][tick as usize % 2], Some(30)));
    assert_eq!(model.count(Status::Exhausted), 100);
    assert_eq!(model.notices, [WebhookNotice::Exhausted { dead_letters: 1 }]);
    model.run_for(2, |_, _| unreachable!());
    assert_eq!(model.notices[1..], [WebhookNotice::Exhausted { dead_letters: 99 }]);
}

#[test]
fn with_no_retries_an_event_gets_one_request_even_during_a_hold() {
    let mut model = Model::new(rules(8, OrderKey::None));
    model.edit(|rules| rules.retry_schedule.clear());
    model.publish(100);
    model.run_for(600, |_, _| answer(503, None));
    model.run_for(600, |_, _| answer(204, None));
    assert!(model.requests.iter().map(|(tick, _)| *tick).eq(1..=100));
    assert!(model.count(Status::Delivered) > 60);
}

#[test]
fn events_that_always_get_no_answer_do_not_block_the_rest() {
    for order_by in [OrderKey::None, OrderKey::User] {
        let mut model = Model::new(rules(1, order_by));
        model.publish(400);
        let is_poison = |tick| tick <= 60 && (order_by == OrderKey::None || tick % USERS != 0);
        model.run_for(3 * HOUR, |tick, _| answer(if is_poison(tick) { 502 } else { 204 }, None));
        let is_delivered =
            |tick| model.rows.get(&tick).is_some_and(|row| row.status == Status::Delivered);
        assert!((61..=400).filter(|tick| tick % USERS == 0).all(is_delivered), "{order_by:?}");
    }
}

#[test]
fn no_second_has_more_requests_than_the_rate() {
    let mut model = Model::new(rules(8, OrderKey::None));
    model.edit(|rules| rules.rate_per_second = Some(20));
    model.publish(300);
    model.run_for(18, |tick, _| answer(if tick % 10 == 0 { 500 } else { 204 }, None));
    assert!(model.requests.len() > 330);
    assert!(
        model.requests.windows(21).all(|window| (window[20].1 - window[0].1).num_seconds() >= 1)
    );
}

#[test]
fn a_key_whose_attempt_hangs_is_queued_in_the_database_and_other_keys_go_on() {
    let mut model = Model::new(rules(4, OrderKey::User));
    model.publish(4000);
    for _ in 0..20_000 {
        if model.act(true).is_some() {
            match model.in_flight.iter().position(|job| job.event_id.tick() != 1) {
                Some(place) => model.finish(place, answer(204, None)),
                None => model.now += TimeDelta::milliseconds(100),
            }
        }
    }
    model.commit();
    assert_eq!((model.count(Status::Delivered), model.count(Status::Pending)), (3000, 1000));
}

/// It accepts this many requests in each second, and answers the rest with 429.
fn rate_limit(
    per_second: usize,
    retry_after: Option<u64>,
) -> impl FnMut(i64, DateTime<Utc>) -> Outcome {
    let mut accepted: Vec<DateTime<Utc>> = Vec::new();
    move |_, now| {
        accepted.retain(|at| now - *at < TimeDelta::seconds(1));
        if accepted.len() >= per_second {
            return answer(429, retry_after);
        }
        accepted.push(now);
        answer(204, None)
    }
}

#[test]
fn a_receiver_with_any_rate_limit_gets_nearly_every_event() {
    for order_by in [OrderKey::None, OrderKey::User, OrderKey::All] {
        for (per_second, max_in_flight) in [(1, 1), (2, 8), (20, 1), (20, 64)] {
            for retry_after in [None, Some(1)] {
                let mut model = Model::new(rules(max_in_flight, order_by));
                model.publish(200);
                model.run_for(HOUR, rate_limit(per_second, retry_after));
                let case = format!("{order_by:?}, {per_second} a second, {retry_after:?}");
                assert!(model.count(Status::Delivered) >= 195, "{case}");
            }
        }
    }
}

#[test]
fn a_rate_limit_holds_an_ordered_webhook_no_longer_than_it_asks() {
    let mut model = Model::new(rules(1, OrderKey::All));
    model.edit(|rules| rules.retry_schedule = vec![120, 240]);
    model.publish(600);
    model.run_for(40, rate_limit(20, Some(1)));
    assert_eq!(model.count(Status::Delivered), 600);
}

#[test]
fn the_only_event_that_an_ordered_webhook_can_probe_with_is_given_up_after_an_hour() {
    let mut model = Model::new(rules(1, OrderKey::All));
    model.publish(10);
    model.run_for(3 * HOUR, |tick, _| answer(if tick <= 3 { 502 } else { 204 }, None));
    assert_eq!((model.count(Status::Exhausted), model.count(Status::Delivered)), (3, 7));
}

#[test]
fn an_ordered_webhook_whose_endpoint_is_down_leaves_its_backlog_in_the_log() {
    let mut model = Model::new(rules(4, OrderKey::User));
    model.edit(|rules| rules.retry_schedule = vec![120, 240]);
    model.publish(100_000);
    model.run_for(100, |_, _| answer(503, None));
    assert!(model.rows.len() < 2000, "{}", model.rows.len());
}
