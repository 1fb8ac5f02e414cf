//! One socket's loop. It is a single future with a single waker and one timer, which is what keeps an
//! idle subscriber at a few kilobytes.
//!
//! Messages take effect in the order sent: while an operation is starting, the next is not read. So a
//! client that subscribes and then publishes on the same socket gets its own event.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_graphql::parser::types::OperationType;
use futures::FutureExt;
use serde_json::value::RawValue;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::alarm::Alarm;
use super::confirm::Confirmation;
use super::message::{self, Close, Dialect, Incoming};
use super::operations::{MAX_SUBSCRIPTIONS, Operations};
use super::session::Session;
use super::task::{self, Done};
use super::wire::{self, End, Wire};
use crate::api::Api;
use crate::api::graphql::Params;
use crate::error::Error;
use crate::feed::{HEARTBEAT, Interruption, Pass};
use crate::metrics::METRICS;
use crate::tail::{Health, Seat};

const INIT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a restarting node waits for a client to confirm what it has received.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// A client that sends without reading is no longer read once this much waits for it.
const MAX_UNSENT_BYTES: usize = 1 << 20;
const MESSAGES_PER_TURN: usize = 32;

thread_local! {
    /// Where frames are built, for all the sockets of a thread.
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub struct Connection {
    api: Arc<Api>,
    wire: Wire,
    session: Session,
    /// The upgrade request's `Authorization`, until `connection_init`.
    authorization: Option<Box<str>>,
    pass: Option<Pass>,
    task: Option<AbortOnDropHandle<Done>>,
    operations: Operations,
    confirmation: Confirmation,
    seat: Option<Seat>,
    alarm: Alarm,
    /// Until `connection_init`, this is its deadline.
    heartbeat_at: Instant,
    drain_deadline: Option<Instant>,
    /// The tail's count of server changes when the positions were last known to be stored.
    server_changes: u32,
}

impl Connection {
    pub fn new(
        api: Arc<Api>,
        wire: Wire,
        dialect: Dialect,
        authorization: Option<Box<str>>,
    ) -> Box<Self> {
        METRICS.sockets.inc();
        Box::new(Self {
            server_changes: api.gateway.tail.server_changes(),
            api,
            wire,
            session: Session::new(dialect),
            authorization,
            pass: None,
            task: None,
            operations: Operations::default(),
            confirmation: Confirmation::default(),
            seat: None,
            alarm: Alarm::new(Instant::now() + INIT_TIMEOUT),
            heartbeat_at: Instant::now() + INIT_TIMEOUT,
            drain_deadline: None,
        })
    }

    pub async fn run(mut self: Box<Self>) {
        let end = poll_fn(|cx| self.turn(cx).err().map_or(Poll::Pending, Poll::Ready)).await;
        Box::pin(self.close(end)).await;
    }

    async fn close(&mut self, end: End) {
        // Dropping a subscription has its position saved, for the node that the client goes to next.
        let has_positions = self.operations.positions().next().is_some();
        let may_have_failed_over = end == Some(Close::TRY_AGAIN);
        if may_have_failed_over {
            self.restore_positions();
        }
        (self.operations, self.task, self.seat) = Default::default();
        let can_write = self.api.gateway.tail.health() != Health::Lost;
        if has_positions && can_write && (may_have_failed_over || end == Some(Close::RESTART)) {
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.api.gateway.positions.flush()).await;
        }
        if let (Dialect::Legacy, Some(Close { code: 4403, reason })) = (self.session.dialect, &end)
        {
            self.wire.queue_text(message::connection_error(reason));
        }
        self.wire.close(end).await;
    }

    /// Does all that can be done now, and leaves a waker with everything that it waits for.
    fn turn(&mut self, cx: &mut Context) -> Result<(), End> {
        let now = Instant::now();
        if self.seat.is_none() {
            self.seat = Some(Seat::take(self.api.gateway.tail.clone(), cx.waker().clone()));
        }
        let is_draining = self.api.gateway.tail.audience.is_dismissed();
        let may_send = self.check_pass()?;
        if self.server_changes != self.api.gateway.tail.server_changes() {
            self.restore_positions();
        }
        // A pass that cannot be checked starts no query either.
        let has_unread = (may_send || self.pass.is_none()) && self.receive(cx, is_draining)?;
        if now >= self.heartbeat_at {
            self.beat(now)?;
        }
        if is_draining {
            self.drain(now)?;
        }
        if self.wire.poll_flush(cx)?.is_pending() {
            self.operations
                .subscriptions()
                .for_each(|subscription| subscription.reader().discard_outdated());
        } else if (may_send && !is_draining && self.send_events(cx, now)?) || has_unread {
            cx.waker().wake_by_ref();
        }
        if self.alarm.has_rung(now) {
            let expiry = self.pass.as_ref().map(|pass| now + pass.time_left());
            self.alarm.set(
                [expiry, self.drain_deadline]
                    .into_iter()
                    .flatten()
                    .fold(self.heartbeat_at, Instant::min),
            );
            self.plan_confirmation(now);
        }
        self.alarm.watch(cx);
        Ok(())
    }

    fn restore_positions(&mut self) {
        self.server_changes = self.api.gateway.tail.server_changes();
        self.operations.positions().for_each(|(position, _)| position.restore());
    }

    fn check_pass(&mut self) -> Result<bool, Close> {
        match self.pass.as_mut().map(|pass| pass.check(&self.api.gateway.tail)) {
            Some(Ok(())) => Ok(true),
            None | Some(Err(Interruption::Paused)) => Ok(false),
            Some(Err(Interruption::Unavailable)) => Err(Close::TRY_AGAIN),
            Some(Err(Interruption::Refused(error))) => Err(task::forbidden(&error)),
        }
    }

    /// Handles the client's messages, and says whether it stopped with some possibly unread.
    fn receive(&mut self, cx: &mut Context, is_draining: bool) -> Result<bool, End> {
        for _ in 0..MESSAGES_PER_TURN {
            if self.poll_task(cx)?.is_pending() {
                return Ok(false);
            }
            if self.wire.unsent_bytes() > MAX_UNSENT_BYTES {
                return Ok(true);
            }
            let Poll::Ready(text) = self.wire.poll_text(cx)? else { return Ok(false) };
            let Some(text) = text else { continue };
            match self.session.receive(&text, |id| self.operations.has(id))? {
                // The client will send these again to the node that it goes to next.
                Incoming::Init { .. } if is_draining => return Err(Some(Close::RESTART)),
                Incoming::Start { .. } if is_draining => {}
                Incoming::Init { authorization } => {
                    let authorization =
                        authorization.or(self.authorization.take().map(String::from));
                    self.spawn(task::authenticate(self.api.clone(), authorization));
                }
                Incoming::Start { id, payload } => self.start(cx, id, payload)?,
                Incoming::Stop { id } => {
                    if self.operations.complete(&id) && self.session.dialect == Dialect::Legacy {
                        self.wire.queue_text(message::complete(&id));
                    }
                }
                Incoming::Ping { payload } => self.wire.queue_text(message::pong(payload)),
                Incoming::Pong { payload } if self.confirmation.is_answer(payload) => {
                    self.operations.positions().for_each(|(position, _)| position.confirm());
                }
                Incoming::Pong { .. } | Incoming::Terminate => {}
            }
        }
        cx.waker().wake_by_ref();
        Ok(true)
    }

    fn spawn(&mut self, work: impl Future<Output = Done> + Send + 'static) {
        self.task = Some(AbortOnDropHandle::new(tokio::spawn(work)));
    }

    fn start(&mut self, cx: &Context, id: String, payload: &RawValue) -> Result<(), Close> {
        let params = Params::parse(payload.get().as_bytes()).map_err(Close::bad_request)?;
        self.operations.complete(&id);
        let (dialect, is_full) =
            (self.session.dialect, self.operations.count() == MAX_SUBSCRIPTIONS);
        let operation = self.api.engine.prepare(params).and_then(|operation| {
            if is_full && operation.kind == OperationType::Subscription {
                return Err(
                    Error::too_large("subscriptions", "a socket may have at most 200").into()
                );
            }
            Ok(operation)
        });
        match (operation, &self.pass) {
            (Ok(operation), Some(pass)) => {
                let (api, caller, waker) =
                    (self.api.clone(), pass.grant().clone(), cx.waker().clone());
                self.spawn(task::Start { api, caller, dialect, id, operation, waker }.run());
            }
            (Err(errors), _) => self.wire.queue_text(dialect.error(&id, &errors)),
            (Ok(_), None) => unreachable!("the session starts nothing before the acknowledgement"),
        }
        Ok(())
    }

    /// Ready when no task is running.
    fn poll_task(&mut self, cx: &mut Context) -> Poll<Result<(), Close>> {
        let Some(task) = &mut self.task else { return Poll::Ready(Ok(())) };
        let done = ready!(task.poll_unpin(cx))
            .unwrap_or(Done::Closing(Close::new(1013, "Internal error")));
        self.task = None;
        match done {
            Done::Authenticated(pass) => self.admit(cx, pass),
            Done::Subscribed(id, subscriber) => self.operations.add(id, subscriber),
            Done::Answered(id, result) => {
                self.wire.queue_text(result);
                self.wire.queue_text(message::complete(&id));
            }
            Done::Failed(id, errors) => {
                self.wire.queue_text(self.session.dialect.error(&id, &errors))
            }
            Done::Closing(close) => return Poll::Ready(Err(close)),
        }
        Poll::Ready(Ok(()))
    }

    fn admit(&mut self, cx: &Context, pass: Pass) {
        let now = Instant::now();
        self.session.acknowledge();
        self.wire.queue_text(message::ACK);
        if self.session.dialect == Dialect::Legacy {
            self.wire.queue_text(message::KEEP_ALIVE);
        }
        self.seat.iter().for_each(|seat| seat.assign(pass.grant().organization.feed.key));
        self.heartbeat_at = now + HEARTBEAT;
        self.alarm.ring_by(now + pass.time_left());
        self.pass = Some(pass);
        // The directory may have changed since the pass was made, and this turn has not checked it.
        cx.waker().wake_by_ref();
    }

    /// A missing answer is no reason to close: a reader that has stalled keeps its place. A peer that
    /// is gone shows itself when the kernel gives up on the ping.
    fn beat(&mut self, now: Instant) -> Result<(), Close> {
        if self.session.awaits_init() {
            return Err(Close::new(4408, "Connection initialisation timeout"));
        }
        self.heartbeat_at = now + HEARTBEAT;
        self.operations.positions().for_each(|(position, sent)| position.keep_up(sent));
        if self.wire.unsent_bytes() > 0 {
            self.operations
                .subscriptions()
                .for_each(|subscription| subscription.reader().release_page());
        } else {
            self.wire.queue_ping();
            if self.session.dialect == Dialect::Legacy && self.pass.is_some() {
                self.wire.queue_text(message::KEEP_ALIVE);
            }
        }
        Ok(())
    }

    /// Sends no more events, has the client confirm those that it has, and then closes.
    fn drain(&mut self, now: Instant) -> Result<(), Close> {
        let deadline = *self.drain_deadline.get_or_insert(now + DRAIN_TIMEOUT);
        self.alarm.ring_by(deadline);
        if !self.confirmation.is_awaited() && self.has_unconfirmed() {
            let ping = self.ask(now);
            self.wire.queue_text(ping);
        }
        let is_waiting = self.confirmation.is_awaited() || self.task.is_some();
        if is_waiting && now < deadline { Ok(()) } else { Err(Close::RESTART) }
    }

    /// Writes one round of events, and says whether another is due at once.
    fn send_events(&mut self, cx: &mut Context, now: Instant) -> Result<bool, End> {
        SCRATCH.with_borrow_mut(|out| {
            let Some(pass) = &self.pass else { return Ok(false) };
            out.clear();
            let has_more = self.operations.fill(cx, pass.grant(), self.session.dialect, out);
            self.confirmation.note_sent(out.len());
            if self.next_ask(now).is_some_and(|due| due <= now) {
                wire::put_text(out, self.ask(now).as_bytes());
            }
            self.plan_confirmation(now);
            if !out.is_empty() {
                self.wire.write(out)?;
            }
            Ok(has_more || self.wire.unsent_bytes() > 0)
        })
    }

    fn has_unconfirmed(&mut self) -> bool {
        self.operations.positions().any(|(position, _)| position.needs_asking())
    }

    fn next_ask(&mut self, now: Instant) -> Option<Instant> {
        let due = self.confirmation.next_ask(now, self.api.gateway.positions.confirm_interval());
        due.filter(|_| self.has_unconfirmed())
    }

    /// The timer runs a little late, so that on a busy feed the ping shares a write with events.
    fn plan_confirmation(&mut self, now: Instant) {
        if let Some(due) = self.next_ask(now).map(|due| due + Duration::from_millis(250))
            && due > now
        {
            self.alarm.ring_by(due);
        }
    }

    fn ask(&mut self, now: Instant) -> String {
        self.operations.positions().for_each(|(position, sent)| position.ask(sent));
        self.confirmation.ask(now)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        METRICS.sockets.dec();
    }
}
