//! The `feed` command from start to end: connect, warm up, measure, report.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::args::Args;
use crate::driver::{Driver, STEP_LIMIT};
use crate::event::Template;
use crate::phase::{Load, Measurement, Phase};
use crate::probe::{Faults, Latency, Tally};

#[derive(Default, Serialize)]
pub struct Report {
    envelope_bytes: usize,
    /// Events that the server acknowledged, warm-up included.
    acknowledged: usize,
    kib_per_subscription: f64,
    /// How far the server's peak RSS lies above its RSS before the measured phase.
    rss_growth_mib: f64,
    /// From the mass reconnect until every subscription had caught up.
    return_secs: Option<f64>,
    /// The share of its events that a stalled reader never got.
    stalled_lost_percent: Option<f64>,
    /// How the server ended a subscription, if it ended any.
    ended: Option<String>,
    #[serde(flatten)]
    measured: Option<Measurement>,
    #[serde(flatten)]
    faults: Faults,
}

pub fn play(args: &Args) -> Result<Report> {
    args.validate()?;
    let template = Template::new(args)?;
    let driver = &mut Driver::new(args, &template)?;
    let mut report = Report::default();

    driver.greet(&[0])?;
    let rss_alone = args.watched.rss_kib()?;
    driver.connect()?;
    driver.wait(Duration::from_secs_f64(args.idle_secs), |_| false)?;
    let rss_subscribed = args.watched.rss_kib()?;
    report.kib_per_subscription = (rss_subscribed - rss_alone) / f64::from(args.subscriptions());

    let Args { events, batch, rate, secs, .. } = *args;
    let window = (args.subscribers > 0).then_some(args.window);
    let load = Load { events, batch, rate, window, secs, abort_lag_secs: None };
    if args.warmup_secs > 0.0 {
        Phase::run(driver, Load { secs: args.warmup_secs, ..load })?;
    }
    let rss_before = args.watched.rss_kib()?;
    driver.set_stalled(true)?;
    report.measured = match (args.search_p99_ms, args.history) {
        _ if args.events == 0 => None,
        (Some(limit_ms), _) => Some(highest_rate(driver, load, limit_ms)?),
        (_, Some(history)) => {
            let (measured, secs) = leave_and_return(driver, load, history)?;
            report.return_secs = Some(secs);
            Some(measured)
        }
        (None, None) => Some(Phase::run(driver, load)?),
    };
    report.rss_growth_mib = (args.watched.peak_rss_kib()? - rss_before) / 1024.0;
    report.stalled_lost_percent = (args.stall > 0).then(|| resume_stalled(driver)).transpose()?;

    report.envelope_bytes = driver.shared.envelope_bytes;
    report.acknowledged = driver.acknowledged;
    report.ended = driver.subscribers.iter().find_map(|s| s.session.ended.clone());
    report.faults = driver.faults;
    Ok(report)
}

/// Brackets the limit by doubling or halving, then bisects to within 10%.
fn highest_rate(driver: &mut Driver, mut load: Load, limit_ms: f64) -> Result<Measurement> {
    load.abort_lag_secs = Some(2.0 * limit_ms / 1e3);
    let mut best: Option<Measurement> = None;
    let mut too_fast: Option<f64> = None;
    for _ in 0..14 {
        let trial = Phase::run(driver, load)?;
        if trial.kept_schedule && trial.p99_ms < limit_ms && !trial.faults.any() {
            best = Some(trial);
        } else {
            too_fast = Some(load.rate);
        }
        load.rate = match (best.as_ref().map(|m| m.rate), too_fast) {
            (Some(low), Some(high)) if high / low < 1.1 => break,
            (Some(low), Some(high)) => (low * high).sqrt(),
            (Some(low), None) => low * 2.0,
            (None, _) => load.rate / 2.0,
        };
        if load.rate < 2.0 {
            break;
        }
    }
    best.context("no rate met the latency limit")
}

/// Everyone misses `history` events and comes back at once. Returns the seconds until each
/// subscription has read them and, if publishing goes on, an event published after the return.
fn leave_and_return(driver: &mut Driver, load: Load, history: u32) -> Result<(Measurement, f64)> {
    let mut phase = Phase::begin(driver)?;
    driver.disconnect();
    let events = history * driver.args.groups;
    let missed = Load { events, batch: 100, rate: 0.0, window: None, secs: f64::INFINITY, ..load };
    phase.publish(driver, missed, |_| false)?;
    driver.await_answers()?;
    driver.shared.tally.answer = Latency::default();

    let publishing = load.rate > 0.0;
    let needed = history + u32::from(publishing);
    let mut caught_up = 0;
    let mut all_caught_up = |driver: &Driver| {
        let behind = driver.subscribers[caught_up..].iter();
        caught_up += behind
            .take_while(|s| s.session.subscriptions.iter().all(|s| s.ledger.received >= needed))
            .count();
        caught_up == driver.args.subscribers as usize
    };
    let start = Instant::now();
    driver.reconnect();
    if publishing {
        phase.publish(driver, load, &mut all_caught_up)?;
    }
    let returned = driver.wait(STEP_LIMIT, &mut all_caught_up)?;
    let secs = start.elapsed().as_secs_f64();
    let ended = driver.subscribers.iter().find_map(|s| s.session.ended.as_ref());
    ensure!(returned, "subscriber {caught_up} never caught up; first ending: {ended:?}");
    Ok((phase.finish(driver)?, secs))
}

/// Lets the stalled subscribers read again and returns the percentage that they had lost.
fn resume_stalled(driver: &mut Driver) -> Result<f64> {
    let Tally { published, delivered: before, groups, .. } = driver.shared.tally;
    let stalled = driver.args.stall as usize;
    let subscriptions = driver.subscribers[..stalled].iter().flat_map(|s| &s.session.subscriptions);
    let expected: u64 =
        subscriptions.map(|s| u64::from(published.saturating_sub(s.group).div_ceil(groups))).sum();
    driver.shared.tally.faults = Faults::default();
    driver.set_stalled(false)?;
    driver.drain(|d| {
        d.shared.tally.delivered - before >= expected
            || d.subscribers[..stalled].iter().all(|s| s.session.ended.is_some())
    })?;
    driver.faults += driver.shared.tally.faults;
    Ok(100.0 * (1.0 - (driver.shared.tally.delivered - before) as f64 / expected as f64))
}
