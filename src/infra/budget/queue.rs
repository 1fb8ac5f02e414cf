//! Those who wait for a part of a budget. Organizations take turns, and so do the callers within each.

use std::collections::VecDeque;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::ledger::Ledger;
use super::owner::Owner;

/// A search for a caller whose request fits gives up after this many, so that a long queue does not slow
/// down every release. The next search goes on from there.
const CALLERS_PER_SEARCH: usize = 16;

pub(super) struct Waiter {
    pub amount: usize,
    /// It is told once the amount has been taken for it.
    pub granted: oneshot::Sender<()>,
}

/// In each list, the first is next.
#[derive(Default)]
pub(super) struct Queue {
    organizations: VecDeque<i64>,
    callers: HashMap<i64, VecDeque<Owner>>,
    waiters: HashMap<Owner, VecDeque<Waiter>>,
}

impl Queue {
    pub fn push(&mut self, owner: Owner, waiter: Waiter) {
        let waiters = self.waiters.entry(owner).or_insert_with(|| {
            let callers = self.callers.entry(owner.organization).or_insert_with(|| {
                self.organizations.push_back(owner.organization);
                VecDeque::new()
            });
            callers.push_back(owner);
            VecDeque::new()
        });
        remove_departed(waiters);
        waiters.push_back(waiter);
    }

    /// Serves waiters, one from each organization in turn, until none that fits is found.
    pub fn serve(&mut self, ledger: &mut Ledger) {
        let mut unserved = 0;
        while unserved < self.organizations.len()
            && ledger.total() < ledger.capacity()
            && let Some(organization) = self.organizations.pop_front()
        {
            let was_served = self.serve_one(organization, ledger);
            if self.callers[&organization].is_empty() {
                self.callers.remove(&organization);
                unserved = 0;
            } else {
                self.organizations.push_back(organization);
                unserved = if was_served { 0 } else { unserved + 1 };
            }
        }
    }

    /// Serves the oldest waiter of the organization's next caller that has room.
    fn serve_one(&mut self, organization: i64, ledger: &mut Ledger) -> bool {
        let callers =
            self.callers.get_mut(&organization).expect("listed organizations have callers");
        for _ in 0..callers.len().min(CALLERS_PER_SEARCH) {
            let owner = callers[0];
            if ledger.balance(owner).is_organization_full {
                return false;
            }
            let waiters = self.waiters.get_mut(&owner).expect("listed callers have waiters");
            remove_departed(waiters);
            let served = waiters.pop_front_if(|waiter| ledger.take(owner, waiter.amount));

            if waiters.is_empty() {
                self.waiters.remove(&owner);
                callers.pop_front();
            } else {
                callers.rotate_left(1);
            }
            if let Some(Waiter { amount, granted }) = served {
                if granted.send(()).is_err() {
                    ledger.give_back(owner, amount);
                }
                return true;
            }
        }
        false
    }
}

/// Removes those at the front who have stopped waiting.
fn remove_departed(waiters: &mut VecDeque<Waiter>) {
    while waiters.pop_front_if(|waiter| waiter.granted.is_closed()).is_some() {}
}
