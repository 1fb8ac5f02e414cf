use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use sqlx::{Connection, PgConnection};
use tokio::sync::{broadcast, mpsc};
use tokio::time::{MissedTickBehavior, interval};

use super::{Health, Now, Tail, Topics, Update};
use crate::auth::journal::{Changes, Kind};
use crate::db::{self, Database, Dedicated, ServerId, Streak};
use crate::error::{Error, Result};
use crate::event::{Event, EventId, Feed};
use crate::log::failover::{self, PreviousServer};
use crate::log::{self, Appended, History, Pulse, Span};
use crate::metrics::METRICS;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const POLL_TIMEOUT: Duration = Duration::from_secs(4);
/// Loading the whole directory may take a good deal longer than a poll.
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
const PAGE_EVENTS: usize = 2000;
const PAGE_BYTES: usize = 1 << 20;

/// The one task that reads the log and the journal for this node.
///
/// The database's load from it depends on what is published, never on who is listening.
pub struct Follower {
    tail: Arc<Tail>,
    polls: Dedicated,
    database: Database,
    appended: mpsc::Receiver<Appended>,
    /// What the last good poll found.
    last_seen: PreviousServer,
}

impl Follower {
    /// Loads the directory and starts at the log's head.
    pub async fn start(
        database: &Database,
        history: History,
        appended: mpsc::Receiver<Appended>,
    ) -> Result<(Arc<Tail>, Self)> {
        let mut polls = Dedicated::new(database, POLL_TIMEOUT);
        let asked_at = Instant::now();
        let pulse = adopt_server(&mut polls, None).await?;
        let tail = Arc::new(Tail {
            directory: Arc::default(),
            history,
            audience: Default::default(),
            topics: Topics::new(pulse.head),
            started: Instant::now(),
            polled_at: 0.into(),
            rewinds: 0.into(),
            server_changes: 0.into(),
            syncs: Default::default(),
            wake: Default::default(),
            polls: Streak::new("following the log"),
            updates: broadcast::Sender::new(256),
        });
        let last_seen = PreviousServer { latest: pulse.latest, asked_at, journal: pulse.journal };
        let mut follower =
            Self { tail: tail.clone(), polls, database: database.clone(), appended, last_seen };
        follower.reload(&pulse).await?;
        database.set_server(pulse.server);
        Ok((tail, follower))
    }

    pub async fn run(mut self) {
        let mut ticks = interval(POLL_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(batch) = self.appended.recv() => if self.take_own(batch) { continue },
                () = self.tail.wake.notified(), if !self.tail.polls.is_failing() => {}
                _ = ticks.tick() => self.tail.topics.evict(),
            }
            self.poll().await;
        }
    }

    /// Takes this node's own batch straight from the writer, if nothing lies before it unread.
    fn take_own(&self, Appended { server, previous_tick, mut events }: Appended) -> bool {
        let position = self.tail.position();
        if server != self.database.server() || position.tick() < previous_tick {
            return false;
        }
        events.retain(|event| event.id > position);
        if let Some(last) = events.last() {
            self.deliver(last.id, events);
        }
        true
    }

    async fn poll(&mut self) {
        let tail = self.tail.clone();
        let (began, syncs) = (tail.started.elapsed(), std::mem::take(&mut *tail.syncs.lock()));
        let now = self.follow_access().await;
        if now.is_ok() {
            // Judged after the swap, so that no one can pause unseen in between.
            let previous = tail.polled_at.swap(began.as_millis() as u64, Ordering::AcqRel);
            if tail.health_since(previous) != Health::Following {
                tail.audience.wake(|_| true);
            }
        } else if tail.health() == Health::Lost {
            tail.audience.wake(|_| true);
        }
        for reply in syncs {
            let _ = reply.send(now.clone());
        }
        let outcome = match now {
            Ok(now) => self.follow_log(now.head).await,
            Err(error) => Err(error),
        };
        let _ = tail.polls.note(outcome);
    }

    async fn follow_access(&mut self) -> Result<Now> {
        let tail = self.tail.clone();
        let asked_at = Instant::now();
        let mut pulse = self.polls.run(async |db| Pulse::take_for_node(db).await).await?;
        let known = tail.directory.position();
        // Reverting a virtual machine takes a server back in time without changing its id.
        let has_gone_back = pulse.last_tick < tail.position().tick() || pulse.journal < known;
        if pulse.server != self.database.server() || has_gone_back {
            pulse = self.change_server().await?;
        } else if pulse.journal > known {
            let changes = self.polls.run(async |db| apply(db, &tail, known, &pulse).await).await?;
            if let Changes::Unknown = changes {
                self.reload(&pulse).await?;
            }
            self.announce(changes);
        }
        self.last_seen = PreviousServer { latest: pulse.latest, asked_at, journal: pulse.journal };
        Ok(Now { head: pulse.head, latest: pulse.latest })
    }

    /// Starts to follow another server. Nothing that was learned from the previous one is kept: the
    /// new one may have missed any change, and others may have been made since.
    async fn change_server(&mut self) -> Result<Pulse> {
        let tail = self.tail.clone();
        self.database.set_server(ServerId::NONE);
        self.database.reconnect_all();
        let pulse = adopt_server(&mut self.polls, Some(self.last_seen)).await?;
        let position = tail.position();
        let has_all_events =
            self.polls.run(async move |db| failover::has_reached(db, position).await).await?;
        self.reload(&pulse).await?;

        if has_all_events {
            tracing::info!("the database has restarted or moved");
        } else {
            tracing::warn!(
                "the database has come back without some events; going on from its head"
            );
            tail.rewinds.fetch_add(1, Ordering::Release);
            self.skip_to(pulse.head);
        }
        self.database.set_server(pulse.server);
        tail.server_changes.fetch_add(1, Ordering::Release);
        self.announce(Changes::Unknown);
        Ok(pulse)
    }

    /// Reads the whole directory again, from the server that `pulse` came from.
    async fn reload(&mut self, pulse: &Pulse) -> Result<()> {
        let directory = self.tail.directory.clone();
        let (server, position) = (pulse.server, pulse.journal);
        let load = self.polls.run_within(LOAD_TIMEOUT, async move |db| {
            let mut transaction = db::begin(db).await?;
            server.check(&mut transaction).await?;
            directory.apply(&mut transaction, &Changes::Unknown, position).await?;
            Ok(transaction.commit().await?)
        });
        load.await
    }

    fn announce(&self, changes: Changes) {
        let tail = &self.tail;
        if changes.of(Kind::Erasure).is_none_or(|erasures| !erasures.is_empty()) {
            tail.topics.forget(tail.position());
        }
        match &changes {
            Changes::Unknown => tail.audience.wake(|_| true),
            Changes::These(changes) => {
                let affected = changes.iter().filter(|change| change.kind != Kind::Webhook);
                let feeds: HashSet<_> =
                    affected.map(|it| Feed::organization(&it.organization).key).collect();
                if !feeds.is_empty() {
                    tail.audience.wake(|organization| feeds.contains(&organization));
                }
            }
        }
        let _ = tail.updates.send(Update::Changes(changes.into()));
    }

    /// Reads one page, and asks for another poll at once if there is more.
    async fn follow_log(&mut self, head: EventId) -> Result<()> {
        // Saves reading back what this node wrote while the poll was under way.
        while let Ok(batch) = self.appended.try_recv() {
            self.take_own(batch);
        }
        let position = self.tail.position();
        if head <= position {
            return Ok(());
        }
        let span = Span::after(position, PAGE_EVENTS, PAGE_BYTES);
        let server = self.database.server();
        let page = self.polls.run(async move |db| {
            let page = log::read(db, server, &[], span).await?;
            // Ends the read's transaction now rather than at the next poll.
            Ok(db.ping().await.map(|()| page)?)
        });
        let page = page.await?;
        if page.check_kept(position).is_err() {
            // Retention overtook this node. Each reader finds out from the table what it has lost.
            self.skip_to(page.head);
            return Ok(());
        }
        if page.cut_at.is_some() {
            self.tail.wake.notify_one();
        }
        self.deliver(page.end().max(position), page.events);
        Ok(())
    }

    fn deliver(&self, upto: EventId, events: Vec<Arc<Event>>) {
        if let Some(oldest) = events.first() {
            METRICS.tail_lag_seconds.observe(oldest.id.age().as_seconds_f64());
        }
        let after = self.tail.topics.push(&events, upto);
        let _ = self.tail.updates.send(Update::Events { after, upto, events: events.into() });
    }

    fn skip_to(&self, position: EventId) {
        self.tail.topics.forget(position);
        self.tail.audience.wake(|_| true);
        let _ = self.tail.updates.send(Update::Skipped);
    }
}

/// Adopts the server that the connection leads to, and returns where it then stands.
async fn adopt_server(polls: &mut Dedicated, previous: Option<PreviousServer>) -> Result<Pulse> {
    let server =
        polls.read_committed(async move |db| failover::adopt_server(db, previous).await).await?;
    let pulse = polls.run(async |db| Pulse::take_for_node(db).await).await?;
    if pulse.server != server {
        return Err(Error::Unavailable("The database's address leads to more than one server."));
    }
    Ok(pulse)
}

/// Brings the directory up to date, unless the journal no longer tells how.
async fn apply(db: &mut PgConnection, tail: &Tail, known: i64, pulse: &Pulse) -> Result<Changes> {
    let mut transaction = db::begin(db).await?;
    pulse.server.check(&mut transaction).await?;
    let changes = Changes::between(&mut transaction, known, pulse.journal).await?;
    if let Changes::These(_) = changes {
        tail.directory.apply(&mut transaction, &changes, pulse.journal).await?;
    }
    // The directory has moved on, so the changes must be announced even if this fails.
    let _ = transaction.commit().await;
    Ok(changes)
}
