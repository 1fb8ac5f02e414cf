use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use sqlx::{Connection, PgConnection};
use tokio::sync::{broadcast, mpsc};
use tokio::time::{MissedTickBehavior, interval};

use super::{Health, Now, Tail, Topics, Update};
use crate::auth::journal::{Changes, Kind};
use crate::db::{Database, Dedicated, Streak};
use crate::error::Result;
use crate::event::{Event, EventId, Feed};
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
}

impl Follower {
    /// Loads the directory and starts at the log's head.
    pub async fn start(
        database: &Database,
        appended: mpsc::Receiver<Appended>,
    ) -> Result<(Arc<Tail>, Self)> {
        let mut polls = Dedicated::new(database, POLL_TIMEOUT);
        let pulse = polls.run(async |db| Pulse::take(db).await).await?;
        let tail = Arc::new(Tail {
            directory: Arc::default(),
            history: History::new(database),
            audience: Default::default(),
            topics: Topics::new(pulse.head),
            started: Instant::now(),
            polled_at: 0.into(),
            rewinds: 0.into(),
            syncs: Default::default(),
            wake: Default::default(),
            polls: Streak::new("following the log"),
            updates: broadcast::Sender::new(256),
        });
        let follower = Self { tail: tail.clone(), polls, database: database.clone(), appended };
        follower.reload(pulse.journal).await?;
        Ok((tail, follower))
    }

    pub async fn run(mut self) {
        let mut ticks = interval(POLL_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(batch) = self.appended.recv() => if self.adopt(batch) { continue },
                () = self.tail.wake.notified(), if !self.tail.polls.is_failing() => {}
                _ = ticks.tick() => self.tail.topics.evict(),
            }
            self.poll().await;
        }
    }

    /// Takes this node's own batch straight from the writer, if nothing lies before it unread.
    fn adopt(&self, Appended { previous_tick, mut events }: Appended) -> bool {
        let position = self.tail.position();
        if position.tick() < previous_tick {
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
        let pulse = self.polls.run(async |db| Pulse::take(db).await).await?;
        let known = tail.directory.position();
        if pulse.last_tick < tail.position().tick() || pulse.journal < known {
            tracing::warn!("the database has gone back in time; starting afresh from its head");
            self.reload(pulse.journal).await?;
            tail.rewinds.fetch_add(1, Ordering::Release);
            self.skip_to(pulse.head);
        } else if pulse.journal > known {
            match self.polls.run(async |db| apply(db, &tail, known, pulse.journal).await).await? {
                Changes::Unknown => self.reload(pulse.journal).await?,
                changes => self.announce(changes),
            }
        }
        Ok(Now { head: pulse.head, latest: pulse.latest })
    }

    async fn reload(&self, position: i64) -> Result<()> {
        let directory = self.tail.directory.clone();
        Dedicated::new(&self.database, LOAD_TIMEOUT)
            .run(async move |db| directory.apply(db, &Changes::Unknown, position).await)
            .await?;
        self.announce(Changes::Unknown);
        Ok(())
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
            self.adopt(batch);
        }
        let position = self.tail.position();
        if head <= position {
            return Ok(());
        }
        let span = Span::after(position, PAGE_EVENTS, PAGE_BYTES);
        let page = self.polls.run(async move |db| {
            let page = log::read(db, &[], span).await?;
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

/// Brings the directory up to date, unless the journal no longer tells how.
async fn apply(db: &mut PgConnection, tail: &Tail, known: i64, upto: i64) -> Result<Changes> {
    let changes = Changes::between(db, known, upto).await?;
    if let Changes::These(_) = changes {
        tail.directory.apply(db, &changes, upto).await?;
    }
    Ok(changes)
}
