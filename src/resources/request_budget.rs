//! The memory and the CPU turns of one request.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use parking_lot::Mutex;
use tokio::task::{block_in_place, yield_now};

use super::Resources;
use crate::infra::budget::{Budget, Owner, Reservation};
use crate::infra::error::Result;

/// Memory is taken in steps of at least this, so that most requests take it only once.
const STEP_BYTES: usize = 16 * 1024;
/// Filling this much memory takes about a millisecond. A request that has reserved more is large.
const LARGE_BYTES: usize = 2 << 20;

/// What a request reserves stays reserved until it ends.
pub struct RequestBudget {
    pub owner: Owner,
    cpu: Budget,
    memory: Mutex<Memory>,
    /// The next step needs a CPU turn.
    wants_turn: AtomicBool,
    has_turn: AtomicBool,
}

struct Memory {
    reservation: Reservation,
    /// How much of the reservation has been asked for.
    used: usize,
}

impl RequestBudget {
    pub fn new(resources: &Resources, owner: Owner) -> Self {
        let memory = Memory { reservation: resources.memory.empty(owner), used: 0 };
        Self {
            owner,
            cpu: resources.cpu.clone(),
            memory: Mutex::new(memory),
            wants_turn: false.into(),
            has_turn: false.into(),
        }
    }

    /// Reserves memory that is about to be allocated. It waits briefly if there is no room.
    pub async fn reserve(&self, bytes: usize) -> Result<()> {
        if !self.try_reserve(bytes)? {
            let budget = self.memory.lock().reservation.budget().clone();
            self.add(Box::pin(budget.reserve(self.owner, bytes)).await?);
        }
        self.take_turn_if_large().await;
        Ok(())
    }

    /// Reserves memory for rows that have just been loaded, and for what will be made of them. It does not
    /// wait, because the rows would stay in memory meanwhile.
    pub async fn reserve_loaded(&self, bytes: usize) -> Result<()> {
        if !self.try_reserve(bytes)? {
            return Err(self.memory.lock().reservation.budget().refuse());
        }
        self.take_turn_if_large().await;
        Ok(())
    }

    /// Fails if the request as a whole could never fit.
    fn try_reserve(&self, bytes: usize) -> Result<bool> {
        let Memory { reservation, used } = &mut *self.memory.lock();
        let needed = *used + bytes;
        let fits = needed <= reservation.amount()
            || reservation.try_resize(needed.max(reservation.amount() + STEP_BYTES));
        if fits {
            *used = needed;
        } else {
            reservation.budget().check_can_ever_fit(self.owner, needed)?;
        }
        Ok(fits)
    }

    /// Keeps memory that was reserved elsewhere, for the same owner, until the request ends.
    pub fn add(&self, other: Reservation) {
        let mut memory = self.memory.lock();
        memory.used += other.amount();
        memory.reservation.merge(other);
    }

    /// Returns a reservation for what outlives the request, such as its reply. The rest is given back.
    pub async fn keep(&self, bytes: usize) -> Result<Reservation> {
        let mut kept = {
            let mut memory = self.memory.lock();
            memory.used = 0;
            memory.reservation.shrink_to(bytes);
            memory.reservation.split_off(bytes)
        };
        if kept.amount() < bytes {
            let rest = Box::pin(kept.budget().reserve(self.owner, bytes - kept.amount())).await?;
            kept.merge(rest);
        }
        Ok(kept)
    }

    /// Call it before work whose time grows with the request's memory. Reserving memory does so too.
    pub async fn take_turn_if_large(&self) {
        if self.memory.lock().used > LARGE_BYTES {
            self.take_turn().await;
        }
    }

    /// Takes a CPU turn, which lasts until the request next waits for something.
    pub async fn take_turn(&self) {
        if !self.has_turn.load(Ordering::Relaxed) {
            self.wants_turn.store(true, Ordering::Relaxed);
            // This returns to `run`, which waits for the turn.
            yield_now().await;
        }
    }

    /// Runs the request, and gives it the CPU turns that it asks for. During a turn, another thread takes over
    /// this thread's other tasks, so they are not held up.
    pub async fn run<F: Future>(&self, mut request: Pin<&mut F>) -> F::Output {
        loop {
            let step = if self.wants_turn.swap(false, Ordering::Relaxed) {
                let _turn = Box::pin(self.cpu.wait_for(self.owner, 1)).await;
                self.has_turn.store(true, Ordering::Relaxed);
                let step =
                    poll_fn(|cx| Poll::Ready(block_in_place(|| request.as_mut().poll(cx)))).await;
                self.has_turn.store(false, Ordering::Relaxed);
                step
            } else {
                futures::poll!(request.as_mut())
            };
            match step {
                Poll::Ready(output) => return output,
                Poll::Pending => futures::pending!(),
            }
        }
    }
}
