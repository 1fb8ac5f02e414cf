//! Keeps the node's lease, and a worker running for each webhook under it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::context::SenderContext;
use super::lease::{self, Lease};
use super::mailbox::Mailbox;
use super::worker::Worker;
use crate::infra::db::{Database, Dedicated, OutageLog};
use crate::infra::error::Result;
use crate::infra::metrics::METRICS;
use crate::limits;
use crate::webhook::Webhook;

const RENEW_INTERVAL: Duration = Duration::from_secs(1);
const SAFETY_MARGIN: Duration = Duration::from_secs(1);
/// Idle workers save their cursors this often, so a node that takes over has little of the log to reread.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(15);
const CLAIM_BATCH: usize = 5000;

pub(super) struct LeaseHolder {
    context: Arc<SenderContext>,
    connection: Dedicated,
    /// The lease, and the value of `Status::server_changes` when it was taken.
    lease: Option<(Lease, u32)>,
    held: HashMap<Uuid, Held>,
    workers: JoinSet<Uuid>,
    /// Webhooks whose workers have stopped, and that are still to be released.
    finished: Vec<Uuid>,
    /// The last round failed part-way, so the database may hold more or less than we think.
    must_reload_all: bool,
}

struct Held {
    mailbox: Arc<Mailbox>,
    worker: AbortHandle,
    is_stopping: bool,
}

impl LeaseHolder {
    pub fn new(context: Arc<SenderContext>, database: &Database) -> Self {
        Self {
            context,
            connection: Dedicated::new(database, Duration::from_secs(4)),
            lease: None,
            held: HashMap::default(),
            workers: JoinSet::new(),
            finished: Vec::new(),
            must_reload_all: false,
        }
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let mut renewals = interval(RENEW_INTERVAL);
        let mut checkpoints = interval(CHECKPOINT_INTERVAL);
        renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
        checkpoints.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let outages = OutageLog::new("renewing the webhook lease");
        let mut is_stopping = false;
        while !(is_stopping && self.held.is_empty()) {
            tokio::select! {
                _ = renewals.tick() => {}
                _ = checkpoints.tick() => {
                    for held in self.held.values() {
                        held.mailbox.notify.notify_one();
                    }
                }
                () = self.context.matcher.webhooks_changed.notified() => {}
                () = stop.cancelled(), if !is_stopping => is_stopping = true,
                Some(first) = self.workers.join_next() => {
                    for ended in std::iter::once(first).chain(std::iter::from_fn(|| self.workers.try_join_next())) {
                        match ended {
                            Ok(id) => self.finished.push(id),
                            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
                            Err(_) => {}
                        }
                    }
                }
            }
            if is_stopping {
                self.stop_workers(usize::MAX);
            }
            self.must_reload_all = outages.note(self.round(is_stopping).await).is_err();
            METRICS.webhooks_held.set(self.held.len() as i64);
        }
        if let Some((lease, _)) = self.lease {
            // If this fails the lease runs out by itself.
            let _ = self.connection.read_committed(async move |db| lease.end(db).await).await;
        }
    }

    /// Renews the lease, releases the webhooks whose workers have stopped, claims or stops webhooks to
    /// reach this node's share, and reloads those that have changed.
    async fn round(&mut self, is_stopping: bool) -> Result<()> {
        let (lease, share) = self.renew(is_stopping).await?;
        if !self.finished.is_empty() {
            self.context.recorder.flush().await?;
            let finished = self.finished.clone();
            self.connection
                .read_committed(async move |db| lease.release(db, &finished).await)
                .await?;
            for id in std::mem::take(&mut self.finished) {
                self.drop_webhook(id);
            }
        }
        let mut stale = self.context.matcher.take_stale().filter(|_| !self.must_reload_all);
        let running = self.held.values().filter(|held| !held.is_stopping).count();
        if !is_stopping && running < share {
            let wanted = (share - running).min(CLAIM_BATCH);
            let claimed = self
                .connection
                .read_committed(async move |db| lease.claim(db, wanted).await)
                .await?;
            if let Some(stale) = &mut stale {
                stale.extend(claimed);
            }
        } else if running > share + share.div_ceil(10) {
            self.stop_workers(running - share);
        }

        let wanted = stale.clone();
        let webhooks = self
            .connection
            .read_committed(async move |db| lease.load(db, wanted.as_deref()).await)
            .await?;
        let found: HashSet<Uuid> = webhooks.iter().map(|webhook| webhook.id).collect();
        for id in stale.unwrap_or_else(|| self.held.keys().copied().collect()) {
            if !found.contains(&id) {
                self.drop_webhook(id);
            }
        }
        for webhook in webhooks {
            self.hold(webhook);
        }
        Ok(())
    }

    /// Returns the lease, which is a new one if the old one was lost, and this node's share.
    async fn renew(&mut self, is_stopping: bool) -> Result<(Lease, usize)> {
        loop {
            let began = Instant::now();
            let server_changes = self.context.status.server_changes();
            if let Some((lease, _)) =
                self.lease.as_mut().filter(|(_, taken_at)| *taken_at == server_changes)
            {
                lease.round += 1;
                let lease = *lease;
                let held = (!is_stopping).then_some(self.held.len());
                if let Some(share) = self
                    .connection
                    .read_committed(async move |db| lease.renew(db, held).await)
                    .await?
                {
                    *self.context.safe_until.lock() =
                        began + lease::TERM - limits::ATTEMPT_TIMEOUT - SAFETY_MARGIN;
                    return Ok((lease, share));
                }
            }
            if let Some((lost, _)) = self.lease.take() {
                tracing::warn!(
                    webhooks = self.held.len(),
                    "lost the lease on this node's webhooks"
                );
                for id in Vec::from_iter(self.held.keys().copied()) {
                    self.drop_webhook(id);
                }
                self.workers.shutdown().await;
                self.finished.clear();
                // A new server may still have the lease, and its webhooks need not wait for it to run out.
                self.connection.read_committed(async move |db| lost.end(db).await).await?;
            }
            let server = self.connection.database().server();
            let lease = self
                .connection
                .read_committed(async move |db| Lease::take(db, server).await)
                .await?;
            self.context.recorder.restart(lease);
            self.lease = Some((lease, server_changes));
        }
    }

    /// Starts a worker for this webhook, or gives the running one its new configuration.
    fn hold(&mut self, webhook: Webhook) {
        let context = &self.context;
        let webhook = Arc::new(webhook);
        let mailbox =
            self.held.get(&webhook.id).map_or_else(Arc::default, |held| held.mailbox.clone());
        context.matcher.put(mailbox.clone(), webhook.clone());
        self.held.entry(webhook.id).or_insert_with(|| {
            let worker =
                self.workers.spawn(Worker::new(context.clone(), mailbox.clone(), webhook).run());
            Held { mailbox, worker, is_stopping: false }
        });
    }

    /// Asks up to `count` workers to finish what they have in flight and stop.
    fn stop_workers(&mut self, count: usize) {
        for held in self.held.values_mut().filter(|held| !held.is_stopping).take(count) {
            held.is_stopping = true;
            held.mailbox.send_stop();
        }
    }

    fn drop_webhook(&mut self, id: Uuid) {
        if let Some(held) = self.held.remove(&id) {
            held.worker.abort();
            self.context.matcher.remove(id);
        }
    }
}
