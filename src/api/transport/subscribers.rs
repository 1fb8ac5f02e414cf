//! The subscriptions on one connection, and the one loop that sends their events.
//!
//! A WebSocket and an HTTP stream both do the same each time that they are woken:
//!
//! 1. [`check`](Subscribers::check) that the token is still valid.
//! 2. If the client has taken all earlier bytes, [`write_events`](Subscribers::write_events).
//! 3. Otherwise, [`release_pages`](Subscribers::release_pages).

use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::api::graphql::Subscriber;
use crate::connections::Registration;
use crate::event::EventId;
use crate::feed::{Interruption, LiveGrant, Position, Sending};
use crate::infra::error::Error;
use crate::service::Gateway;
use crate::tail::{Progress, Reader};

/// How often a connection sends a heartbeat, so that proxies do not close it as idle.
pub const HEARTBEAT: Duration = Duration::from_secs(12);
/// The approximate number of bytes in one write to a connection.
const CHUNK_BYTES: usize = 128 * 1024;

pub struct Subscribers {
    gateway: Arc<Gateway>,
    registration: Option<Registration>,
    /// This is `None` until the client has authenticated.
    grant: Option<LiveGrant>,
    running: Vec<Running>,
    /// The subscriptions take turns to go first, so that a busy one cannot starve the others.
    first_index: usize,
    /// How often the node had changed Postgres servers when the positions were last known to be stored. If
    /// the node's count has moved on, they are stored again.
    server_changes: u32,
}

struct Running {
    /// The client's id for the operation.
    id: Box<str>,
    subscriber: Subscriber,
}

/// What came of one call of [`Subscribers::write_events`].
pub enum Written {
    /// Everything available was written. The connection will be woken when there is more.
    All,
    /// There is more to write, so the caller should call again without waiting for a wake-up.
    Partial,
    /// This subscription has failed, and has been removed. The others may have more.
    Failed { id: Box<str>, error: Error },
    /// A subscription cannot go on for now. The connection should end, so that the client resumes later.
    Interrupted(Error),
}

impl Subscribers {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        let server_changes = gateway.status.server_changes();
        Self {
            gateway,
            registration: None,
            grant: None,
            running: Vec::new(),
            first_index: 0,
            server_changes,
        }
    }

    /// Registers `waker` to be woken when access changes, when the node's health changes, and at shutdown.
    pub fn register(&mut self, waker: &Waker) {
        self.registration = Some(self.gateway.connections.register(waker.clone()));
    }

    pub fn set_grant(&mut self, grant: LiveGrant) {
        if let Some(registration) = &self.registration {
            registration.set_change_keys(grant.grant().change_keys());
        }
        grant.grant().organization.metrics.sockets.inc();
        self.grant = Some(grant);
    }

    pub fn grant(&self) -> Option<&LiveGrant> {
        self.grant.as_ref()
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn has(&self, id: &str) -> bool {
        self.running.iter().any(|running| *running.id == *id)
    }

    pub fn add(&mut self, id: String, subscriber: Subscriber) {
        self.running.reserve_exact(1);
        self.running.push(Running { id: id.into(), subscriber });
    }

    /// Ends a subscription for good, and says whether there was one.
    pub fn complete(&mut self, id: &str) -> bool {
        let Some(index) = self.running.iter().position(|running| *running.id == *id) else {
            return false;
        };
        self.running.remove(index).subscriber.subscription.complete();
        true
    }

    /// Drops every subscription without completing it. Each position is saved, so that the client can
    /// resume on any node.
    pub fn disconnect(&mut self) {
        self.running = Vec::new();
        self.registration = None;
    }

    /// Each stored position, with the cursor up to which its events have been written.
    pub fn positions(&mut self) -> impl Iterator<Item = (&mut Position, EventId)> {
        self.running.iter_mut().filter_map(|running| running.subscriber.subscription.position())
    }

    /// Moves the positions over the events that were not for their subscriptions.
    pub fn keep_positions_up(&mut self) {
        for (position, sent) in self.positions() {
            position.keep_up(sent);
        }
    }

    /// Stores the positions again, for a server that may have missed the commits that created them.
    pub fn restore_positions(&mut self) {
        self.server_changes = self.gateway.status.server_changes();
        for (position, _) in self.positions() {
            position.restore();
        }
    }

    /// Says whether events may be sent now. Without a token they may not.
    #[inline]
    pub fn check(&mut self) -> Result<Sending, Interruption> {
        let Some(grant) = &mut self.grant else { return Ok(Sending::Paused) };
        let sending = grant.check(&self.gateway.access, &self.gateway.status)?;
        if self.server_changes != self.gateway.status.server_changes() {
            self.restore_positions();
        }
        Ok(sending)
    }

    /// Frees pages of events while the client is not reading. Pages that hold erased events are dropped at
    /// once. At a heartbeat, large pages are dropped too.
    pub fn release_pages(&mut self, is_heartbeat: bool) {
        for reader in self.readers() {
            reader.discard_outdated();
            if is_heartbeat {
                reader.release_page();
            }
        }
    }

    fn readers(&mut self) -> impl Iterator<Item = &mut Reader> {
        self.running.iter_mut().map(|running| running.subscriber.subscription.reader())
    }

    /// Appends about one chunk of messages to `out`. `start_message` is called before each, with its length.
    ///
    /// Only one subscription at a time may hold a page from Postgres, which bounds a connection's memory.
    #[inline]
    pub fn write_events(
        &mut self,
        cx: &mut Context,
        out: &mut Vec<u8>,
        start_message: impl Fn(&mut Vec<u8>, usize),
    ) -> Written {
        let mut is_page_held = self.readers().any(|reader| reader.holds_page());
        let Some(grant) = &self.grant else { return Written::All };
        let caller = grant.grant();
        // A subscription that was opened since the last check may know of later changes than this grant does.
        if caller.journal_number != self.gateway.access.journal_number() {
            return Written::Partial;
        }
        let mut has_more = false;
        let mut is_page_wanted = false;
        let count = self.running.len();
        let first_index = self.first_index;

        for index in (0..count).map(|step| (first_index + step) % count) {
            let Subscriber { subscription, template, memory, .. } =
                &mut self.running[index].subscriber;
            if let Err(error) = subscription.follow_groups(caller, cx.waker(), memory) {
                return self.fail(index, error);
            }
            let may_fetch = !is_page_held || subscription.reader().holds_page();
            let progress = subscription.poll(cx, caller, may_fetch, |event| {
                start_message(out, template.length(event));
                template.render(event, out);
                if out.len() < CHUNK_BYTES {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            if may_fetch {
                is_page_held = subscription.reader().holds_page();
            }
            match progress {
                Poll::Pending => is_page_wanted |= !may_fetch,
                Poll::Ready(Ok(Progress::CaughtUp)) => {}
                Poll::Ready(Ok(Progress::More)) => {
                    has_more = true;
                    self.first_index = index + 1;
                }
                Poll::Ready(Err(error)) => return self.fail(index, error),
            }
            if out.len() >= CHUNK_BYTES {
                break;
            }
        }
        if has_more || (is_page_wanted && !is_page_held) { Written::Partial } else { Written::All }
    }

    fn fail(&mut self, index: usize, error: Error) -> Written {
        if error.is_transient() {
            return Written::Interrupted(error);
        }
        let Running { id, subscriber } = self.running.remove(index);
        subscriber.subscription.complete();
        Written::Failed { id, error }
    }
}

impl Drop for Subscribers {
    fn drop(&mut self) {
        if let Some(grant) = &self.grant {
            grant.grant().organization.metrics.sockets.dec();
        }
    }
}
