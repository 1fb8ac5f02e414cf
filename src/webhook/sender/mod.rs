//! Sends the webhooks that this node holds.
//!
//! The [`keeper`] renews the node's lease and claims its share of the webhooks. Each gets a [`worker`],
//! which sleeps until the [`roster`] sees an event that it wants. Workers send with no database round
//! trip between requests; the [`recorder`] commits their outcomes and cursors together, in batches.

mod attempt;
mod flights;
mod keeper;
mod lease;
mod recorder;
mod request;
mod retries;
mod roster;
mod slot;
mod worker;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use request::{TIMEOUT, Transport, client_builder};

use crate::db::{Database, Pool};
use crate::event::EventId;
use crate::keys::Cipher;
use crate::tail::{Health, Tail};
use keeper::Keeper;
use recorder::Recorder;
use roster::Roster;

pub struct Sender {
    tail: Arc<Tail>,
    pool: Pool,
    cipher: Arc<Cipher>,
    transport: Transport,
    recorder: Recorder,
    roster: Mutex<Roster>,
    /// The roster has told every worker of its events up to here.
    dispatched: Mutex<EventId>,
    /// An attempt started before this ends before any other node can take its webhook.
    safe_until: Mutex<Instant>,
    /// Tells the keeper that webhooks have changed.
    changed: Notify,
}

impl Sender {
    pub fn new(
        pool: Pool,
        tail: Arc<Tail>,
        cipher: Arc<Cipher>,
        transport: Transport,
    ) -> Arc<Self> {
        Arc::new(Self {
            dispatched: Mutex::new(tail.position()),
            tail,
            pool,
            cipher,
            transport,
            recorder: Recorder::default(),
            roster: Mutex::default(),
            safe_until: Mutex::new(Instant::now()),
            changed: Notify::new(),
        })
    }

    /// Runs until `stop`, then finishes the attempts in flight and hands every webhook over.
    pub async fn run(self: Arc<Self>, database: Database, stop: CancellationToken) {
        let updates = self.tail.updates();
        tokio::select! {
            () = roster::follow(&self, updates) => {}
            () = self.recorder.run(&database) => {}
            () = Keeper::new(self.clone(), &database).run(stop) => {}
        }
    }

    /// Whether an attempt may start now.
    fn may_send(&self) -> bool {
        Instant::now() < *self.safe_until.lock()
            && self.tail.health() == Health::Following
            && !self.recorder.is_full()
    }
}
