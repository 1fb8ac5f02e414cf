//! One webhook's attempts that are under way.

use std::time::Duration;

use compact_str::CompactString;
use tokio::task::JoinSet;
use tokio::time::Instant;
use uuid::Uuid;

use super::attempt::Finished;
use super::recorder::Record;
use super::retries::Job;
use crate::event::EventId;
use crate::webhook::delivery::Status;

/// A first attempt that takes longer is put on record as pending. Quicker ones cost one write, not two.
const ANNOUNCE_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Flights {
    tasks: JoinSet<Finished>,
    flights: Vec<Flight>,
}

struct Flight {
    delivery_id: Uuid,
    /// For a first attempt, its event.
    first_of: Option<EventId>,
    /// For a first attempt that has no record yet: when it should get one, and its event's name.
    unannounced: Option<(Instant, CompactString)>,
}

impl Flights {
    pub fn count(&self) -> usize {
        self.flights.len()
    }

    pub fn delivery_ids(&self) -> Vec<Uuid> {
        self.flights.iter().map(|flight| flight.delivery_id).collect()
    }

    pub fn oldest_first_attempt(&self) -> Option<EventId> {
        self.flights.iter().filter_map(|flight| flight.first_of).min()
    }

    /// `is_first` is for a job that comes from the cursor, and so has no row.
    pub fn launch<F>(&mut self, job: Job, is_first: bool, attempt: impl FnOnce(Job) -> F)
    where
        F: Future<Output = Finished> + Send + 'static,
    {
        self.flights.push(Flight {
            delivery_id: job.delivery_id,
            first_of: is_first.then_some(job.event_id),
            unannounced: is_first
                .then(|| (Instant::now() + ANNOUNCE_AFTER, job.event_type().into())),
        });
        self.tasks.spawn(attempt(job));
    }

    /// The next attempt to finish, or `None` if none is under way.
    pub async fn land(&mut self) -> Option<Finished> {
        let finished = self.tasks.join_next().await?.expect("attempts do not panic");
        let index =
            self.flights.iter().position(|flight| flight.delivery_id == finished.job.delivery_id);
        self.flights.swap_remove(index?);
        Some(finished)
    }

    /// When [`announce`](Self::announce) is next due.
    pub fn next_announcement(&self) -> Option<Instant> {
        self.flights.iter().filter_map(|flight| Some(flight.unannounced.as_ref()?.0)).min()
    }

    /// The pending record of one first attempt that is taking its time.
    pub fn announce(&mut self, webhook_id: Uuid) -> Option<(Uuid, Record)> {
        self.flights.iter_mut().find_map(|flight| {
            let (_, event_type) = flight.unannounced.take_if(|(due, _)| *due <= Instant::now())?;
            let (event_id, status) = (flight.first_of?, Status::Pending);
            let record = Record {
                webhook_id,
                event_id,
                event_type,
                status,
                next_attempt_at: None,
                attempt: None,
            };
            Some((flight.delivery_id, record))
        })
    }
}
