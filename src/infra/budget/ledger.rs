//! Counts who holds how much of a budget, and works out each one's share. No I/O.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;

use super::owner::{Owner, OwnerKind};

/// How a budget is divided. Each share is a fraction of what the *others* have left.
///
/// For example, take a budget of 100 and an organization share of a half. The first organization can hold
/// 50, the second then 25, and the third 13. So there is nearly always room for one more.
#[derive(Debug, Clone, Copy)]
pub struct Shares {
    /// Of what the other organizations have left of the budget.
    pub organization: f64,
    /// These two are of what the organization's other callers have left of its share.
    pub client: f64,
    pub webhooks: f64,
    /// Of the organization's share, for all of its users together. Anyone can sign up, so the rest is kept
    /// for its clients.
    pub all_users: f64,
    /// Of what the other users have left of that.
    pub user: f64,
    /// A user never holds more than this, however large the budget is.
    pub user_limit: usize,
}

impl Shares {
    /// For things that are held only briefly. A caller may use all of its organization's share, because
    /// any other caller gets the next one that is free.
    pub const fn of_turns(organization: f64) -> Self {
        Self {
            organization,
            client: 1.0,
            all_users: 1.0,
            user: 1.0,
            webhooks: 1.0,
            user_limit: usize::MAX,
        }
    }

    /// A caller's share, when the organization's other callers have left this much.
    fn of_caller(&self, kind: OwnerKind, left: usize) -> usize {
        match kind {
            OwnerKind::Node => left,
            OwnerKind::Client => fraction(left, self.client),
            OwnerKind::User => fraction(left, self.user).min(self.user_limit),
            OwnerKind::Webhooks => fraction(left, self.webhooks),
        }
    }

    fn of_organization(&self, kind: OwnerKind, left: usize) -> usize {
        if kind == OwnerKind::Node { left } else { fraction(left, self.organization) }
    }
}

/// It is rounded up, so that the last unit of a budget can be used too.
fn fraction(amount: usize, fraction: f64) -> usize {
    (amount as f64 * fraction).ceil() as usize
}

pub(super) struct Ledger {
    capacity: usize,
    shares: Shares,
    total: usize,
    by_organization: HashMap<i64, usize>,
    users_by_organization: HashMap<i64, usize>,
    by_caller: HashMap<Owner, usize>,
}

/// Where one caller stands at this moment.
pub(super) struct Balance {
    pub share: usize,
    pub held: usize,
    /// Its organization can take no more, whichever caller asks.
    pub is_organization_full: bool,
}

impl Balance {
    pub fn room(&self) -> usize {
        self.share.saturating_sub(self.held)
    }
}

impl Ledger {
    pub fn new(capacity: usize, shares: Shares) -> Self {
        Self {
            capacity,
            shares,
            total: 0,
            by_organization: HashMap::default(),
            users_by_organization: HashMap::default(),
            by_caller: HashMap::default(),
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// The share of a caller of this kind when no one else holds anything.
    pub fn largest_share(&self, kind: OwnerKind) -> usize {
        let mut left = self.shares.of_organization(kind, self.capacity);
        if kind == OwnerKind::User {
            left = fraction(left, self.shares.all_users);
        }
        self.shares.of_caller(kind, left)
    }

    pub fn balance(&self, owner: Owner) -> Balance {
        let organization_held = self.by_organization.get(&owner.organization).copied().unwrap_or(0);
        let held = self.by_caller.get(&owner).copied().unwrap_or(0);

        let left_by_organizations = self.capacity - (self.total - organization_held);
        let organization_share = self.shares.of_organization(owner.kind, left_by_organizations);
        let mut left_by_callers = organization_share.saturating_sub(organization_held - held);
        if owner.kind == OwnerKind::User {
            let users_held =
                self.users_by_organization.get(&owner.organization).copied().unwrap_or(0);
            let users_share = fraction(organization_share, self.shares.all_users);
            left_by_callers = left_by_callers.min(users_share.saturating_sub(users_held - held));
        }
        Balance {
            share: self.shares.of_caller(owner.kind, left_by_callers),
            held,
            is_organization_full: organization_held >= organization_share,
        }
    }

    /// Returns false, and takes nothing, if `amount` does not fit the owner's share.
    pub fn take(&mut self, owner: Owner, amount: usize) -> bool {
        let fits = amount <= self.balance(owner).room();
        if fits && amount > 0 {
            self.total += amount;
            *self.by_organization.entry(owner.organization).or_default() += amount;
            *self.by_caller.entry(owner).or_default() += amount;
            if owner.kind == OwnerKind::User {
                *self.users_by_organization.entry(owner.organization).or_default() += amount;
            }
        }
        fits
    }

    pub fn give_back(&mut self, owner: Owner, amount: usize) {
        self.total -= amount;
        subtract(&mut self.by_organization, owner.organization, amount);
        subtract(&mut self.by_caller, owner, amount);
        if owner.kind == OwnerKind::User {
            subtract(&mut self.users_by_organization, owner.organization, amount);
        }
    }
}

/// Whoever holds nothing has no entry.
fn subtract<K: Hash + Eq>(amounts: &mut HashMap<K, usize>, key: K, amount: usize) {
    if let Entry::Occupied(mut entry) = amounts.entry(key) {
        *entry.get_mut() -= amount;
        if *entry.get() == 0 {
            entry.remove();
        }
    }
}
