//! A limited amount of something, such as memory or connections, that all callers share fairly.
//!
//! Work takes a [`Reservation`] before it uses the thing, and dropping the reservation gives it back. Each
//! organization has a [share](Shares), and each caller has a share of that. Those who must wait are served
//! in turns, by organization and then by caller.

mod ledger;
mod owner;
mod queue;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use ledger::Shares;
pub use owner::{Owner, OwnerKind};

use crate::infra::error::{Error, Problem, Result};
use crate::infra::metrics::METRICS;
use ledger::Ledger;
use queue::{Queue, Waiter};

/// How long [`Budget::reserve`] waits before it refuses.
pub const BRIEF_WAIT: Duration = Duration::from_secs(2);
/// A search of the queue can miss a waiter that fits, so each waiter starts another this often.
const SEARCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Budget(Arc<Inner>);

struct Inner {
    /// What is shared, for error messages and metrics.
    name: &'static str,
    state: Mutex<State>,
}

struct State {
    ledger: Ledger,
    queue: Queue,
}

/// An amount that one owner holds until this is dropped.
pub struct Reservation {
    budget: Budget,
    owner: Owner,
    amount: usize,
}

impl Budget {
    pub fn new(name: &'static str, capacity: usize, shares: Shares) -> Self {
        let state = State { ledger: Ledger::new(capacity, shares), queue: Queue::default() };
        Self(Arc::new(Inner { name, state: Mutex::new(state) }))
    }

    pub fn capacity(&self) -> usize {
        self.0.state.lock().ledger.capacity()
    }

    pub fn reserved(&self) -> usize {
        self.0.state.lock().ledger.total()
    }

    /// What the owner can take and still have half of its share free. Work that only reads ahead stays
    /// within this, so that it never crowds out the owner's other work.
    pub fn spare(&self, owner: Owner) -> usize {
        let balance = self.0.state.lock().ledger.balance(owner);
        (balance.share / 2).saturating_sub(balance.held)
    }

    /// A reservation of nothing, which can grow later.
    pub fn empty(&self, owner: Owner) -> Reservation {
        Reservation { budget: self.clone(), owner, amount: 0 }
    }

    /// Takes `amount` if it fits now.
    pub fn try_reserve(&self, owner: Owner, amount: usize) -> Option<Reservation> {
        let fits = self.0.state.lock().ledger.take(owner, amount);
        fits.then(|| Reservation { budget: self.clone(), owner, amount })
    }

    /// Takes `amount`, and refuses if it does not fit after a brief wait.
    pub async fn reserve(&self, owner: Owner, amount: usize) -> Result<Reservation> {
        if let Some(reservation) = self.try_reserve(owner, amount) {
            return Ok(reservation);
        }
        self.check_can_ever_fit(owner, amount)?;
        let waited = Box::pin(timeout(BRIEF_WAIT, self.wait_for(owner, amount))).await;
        waited.map_err(|_| self.refuse())
    }

    /// Takes `amount`, however long that means waiting.
    pub async fn wait_for(&self, owner: Owner, amount: usize) -> Reservation {
        let mut waiting = {
            let mut state = self.0.state.lock();
            if state.ledger.take(owner, amount) {
                return Reservation { budget: self.clone(), owner, amount };
            }
            let (granted, receiver) = oneshot::channel();
            state.queue.push(owner, Waiter { amount, granted });
            Waiting { budget: self, owner, amount, receiver }
        };
        while Box::pin(timeout(SEARCH_INTERVAL, &mut waiting.receiver)).await.is_err() {
            let State { ledger, queue } = &mut *self.0.state.lock();
            queue.serve(ledger);
        }
        Reservation { budget: self.clone(), owner, amount }
    }

    /// Counts a refusal, and returns the error that asks the caller to try again.
    pub fn refuse(&self) -> Error {
        self.count_refusal();
        Error::OverBudget(self.0.name)
    }

    pub fn count_refusal(&self) {
        METRICS.count_refusal(self.0.name);
    }

    /// Fails if `amount` is more than the owner's share would be on an idle node. Trying again cannot help.
    pub fn check_can_ever_fit(&self, owner: Owner, amount: usize) -> Result<()> {
        if amount <= self.0.state.lock().ledger.largest_share(owner.kind) {
            return Ok(());
        }
        let name = self.0.name;
        self.count_refusal();
        let cause =
            format!("This needs more {name} than one caller may use; ask for less at a time.");
        Err(Error::TooLarge(Problem::new(cause)))
    }

    fn give_back(&self, owner: Owner, amount: usize) {
        if amount > 0 {
            let State { ledger, queue } = &mut *self.0.state.lock();
            ledger.give_back(owner, amount);
            queue.serve(ledger);
        }
    }
}

/// A place in the queue. If the waiter leaves just after it was served, this gives the amount back.
struct Waiting<'a> {
    budget: &'a Budget,
    owner: Owner,
    amount: usize,
    receiver: oneshot::Receiver<()>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.receiver.close();
        if self.receiver.try_recv().is_ok() {
            self.budget.give_back(self.owner, self.amount);
        }
    }
}

impl Reservation {
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    #[inline]
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Makes it exactly `amount`. Returns false, and changes nothing, if that does not fit now.
    #[inline]
    pub fn try_resize(&mut self, amount: usize) -> bool {
        if amount <= self.amount {
            self.shrink_to(amount);
        } else if self.budget.0.state.lock().ledger.take(self.owner, amount - self.amount) {
            self.amount = amount;
        }
        self.amount == amount
    }

    /// Gives back whatever is over `amount`.
    #[inline]
    pub fn shrink_to(&mut self, amount: usize) {
        if amount < self.amount {
            self.budget.give_back(self.owner, self.amount - amount);
            self.amount = amount;
        }
    }

    /// Adds another reservation of the same budget and owner to this one.
    pub fn merge(&mut self, mut other: Self) {
        debug_assert!(self.owner == other.owner && Arc::ptr_eq(&self.budget.0, &other.budget.0));
        self.amount += std::mem::take(&mut other.amount);
    }

    /// Moves all of it into a new reservation, and leaves this one empty.
    pub fn take(&mut self) -> Self {
        self.split_off(self.amount)
    }

    /// Moves up to `amount` into a reservation of its own.
    pub fn split_off(&mut self, amount: usize) -> Self {
        let amount = amount.min(self.amount);
        self.amount -= amount;
        Self { budget: self.budget.clone(), owner: self.owner, amount }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.give_back(self.owner, self.amount);
    }
}

#[cfg(test)]
mod tests;
