//! The single-threaded event loop that serves every connection.

use std::collections::VecDeque;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use mio::{Events, Poll, Token};

use crate::args::Args;
use crate::clock;
use crate::event::Template;
use crate::probe::{Faults, Probe, Tally};
use crate::publisher::Publisher;
use crate::session::{Session, Shared};
use crate::subscriber::Subscriber;
use crate::subscription::Subscription;

const FIRST_PUBLISHER: usize = 1 << 32;
const HANDSHAKES_IN_FLIGHT: u32 = 128;
/// Sockets served, and sockets opened, in one turn of the loop.
const PER_TURN: usize = 128;
const READ_BUFFER_BYTES: usize = 256 * 1024;
/// No step waits longer than this, whatever the server does.
pub const STEP_LIMIT: Duration = Duration::from_secs(45);

pub struct Driver<'a> {
    pub args: &'a Args,
    poll: Poll,
    events: Events,
    buf: Vec<u8>,
    publishers: Vec<Publisher<'a>>,
    pub subscribers: Vec<Subscriber>,
    /// Sessions without a connection. They get one while fewer than `handshakes` are under way.
    absent: VecDeque<Session>,
    handshakes: u32,
    pub shared: Shared<'a>,
    /// Events that the server has acknowledged, warm-up included.
    pub acknowledged: usize,
    /// Those of every finished phase, warm-up included.
    pub faults: Faults,
}

impl<'a> Driver<'a> {
    pub fn new(args: &'a Args, template: &'a Template) -> Result<Self> {
        let tokens =
            args.user_tokens.as_ref().map_or(Ok(args.token.clone()), fs::read_to_string)?;
        let sessions = (0..args.subscribers).zip(tokens.lines().cycle());
        let tally = Tally::new(0, args.groups);
        Ok(Self {
            args,
            poll: Poll::new()?,
            events: Events::with_capacity(PER_TURN),
            buf: vec![0; READ_BUFFER_BYTES],
            publishers: (0..usize::from(args.publishers))
                .map(|i| Publisher::new(args, template, i, Token(FIRST_PUBLISHER + i)))
                .collect(),
            subscribers: Vec::with_capacity(args.subscribers as usize),
            absent: sessions.map(|(index, token)| Session::new(args, index, token)).collect(),
            handshakes: 0,
            shared: Shared { args, template, tally, accepted: 0, live: 0, envelope_bytes: 0 },
            acknowledged: 0,
            faults: Faults::default(),
        })
    }

    /// Serves the sockets that are ready, or waits briefly if there are none.
    pub fn turn(&mut self) -> Result<()> {
        self.admit()?;
        let nap = Duration::from_micros(self.args.nap_us);
        self.poll.poll(&mut self.events, Some(Duration::from_millis(nap.is_zero().into())))?;
        for event in &self.events {
            let index = event.token().0;
            if let Some(publisher) = index.checked_sub(FIRST_PUBLISHER) {
                if let Some(call) = self.publishers[publisher].on_ready()? {
                    self.acknowledged += call.events;
                    self.shared.tally.answer.record(call.sent_us, clock::now_us());
                }
            } else {
                let registry = self.poll.registry();
                self.subscribers[index].on_ready(
                    event,
                    registry,
                    &mut self.buf,
                    &mut self.shared,
                )?;
            }
        }
        if self.events.is_empty() {
            std::thread::sleep(nap);
        }
        Ok(())
    }

    fn admit(&mut self) -> Result<()> {
        let opened = self.subscribers.len();
        let allowed = ((self.shared.accepted + self.handshakes) as usize).min(opened + PER_TURN);
        for index in opened..allowed {
            let Some(session) = self.absent.pop_front() else { break };
            let subscriber = Subscriber::connect(self.args, self.poll.registry(), index, session)?;
            self.subscribers.push(subscriber);
        }
        Ok(())
    }

    /// Turns until `done` or for `limit`, and says whether `done` was reached.
    pub fn wait(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> Result<bool> {
        let start = Instant::now();
        while !done(self) && start.elapsed() < limit {
            self.turn()?;
        }
        Ok(done(self))
    }

    /// Turns until `done`, or until deliveries have stopped for `--drain-secs`.
    pub fn drain(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        let (start, quiet) = (Instant::now(), Duration::from_secs_f64(self.args.drain_secs));
        while !done(self) && start.elapsed() < STEP_LIMIT {
            let before = self.shared.tally.delivered;
            if !self.wait(quiet, |d| done(d) || d.shared.tally.delivered > before)? {
                break;
            }
        }
        Ok(())
    }

    /// Opens every connection, a few at a time, and waits until each subscription has had an event.
    pub fn connect(&mut self) -> Result<()> {
        self.handshakes = HANDSHAKES_IN_FLIGHT;
        let connected = self.wait(STEP_LIMIT, |d| d.shared.accepted == d.args.subscribers)?;
        ensure!(connected, "only {} connected", self.shared.accepted);
        // The protocols do not acknowledge a subscription, so greet until everyone has heard.
        for _ in 0..40 {
            let mut groups: Vec<u32> =
                self.subscriptions().filter(|s| !s.live).map(|s| s.group).collect();
            groups.sort_unstable();
            groups.dedup();
            self.wait(Duration::from_millis(50), |_| false)?;
            self.greet(&groups)?;
            if self.wait(Duration::from_secs(1), |d| d.shared.live == d.args.subscriptions())? {
                return Ok(());
            }
        }
        bail!("only {} subscriptions became live", self.shared.live)
    }

    /// Cuts every subscriber's connection.
    pub fn disconnect(&mut self) {
        self.absent.extend(self.subscribers.drain(..).map(|subscriber| subscriber.session));
        (self.handshakes, self.shared.accepted) = (0, 0);
    }

    /// Lets everyone who is absent connect at once, as the loop turns.
    pub fn reconnect(&mut self) {
        self.handshakes = self.args.subscribers;
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.subscribers.iter().flat_map(|subscriber| &subscriber.session.subscriptions)
    }

    /// Stops or resumes reading on the connections that `--stall` names.
    pub fn set_stalled(&mut self, stalled: bool) -> Result<()> {
        for subscriber in &mut self.subscribers[..self.args.stall as usize] {
            subscriber.stalled = stalled;
            subscriber.rearm(self.poll.registry())?;
        }
        Ok(())
    }

    pub fn idle_publisher(&self) -> Option<usize> {
        self.publishers.iter().position(Publisher::is_idle)
    }

    pub fn publish(&mut self, publisher: usize, probes: &[Probe]) -> Result<()> {
        self.publishers[publisher].publish(self.poll.registry(), probes)
    }

    pub fn await_answers(&mut self) -> Result<()> {
        let answered = self.wait(STEP_LIMIT, |d| d.publishers.iter().all(Publisher::is_idle))?;
        ensure!(answered, "publish timed out");
        Ok(())
    }

    /// Publishes one warm-up event to each of `groups`.
    pub fn greet(&mut self, groups: &[u32]) -> Result<()> {
        let sent_us = clock::now_us();
        for chunk in groups.chunks(100) {
            let greeting = |&seq| Probe { seq, sent_us, ..Probe::default() };
            self.publish(0, &chunk.iter().map(greeting).collect::<Vec<_>>())?;
            self.await_answers()?;
        }
        Ok(())
    }
}
