//! A budget's shares, its order of turns, and its count under any mix of uses.

use std::pin::Pin;
use std::task::Poll;

use futures::poll;

use super::*;

const HALVES: Shares = Shares {
    organization: 0.5,
    client: 0.5,
    all_users: 0.75,
    user: 0.25,
    webhooks: 0.5,
    user_limit: 10,
};

type Wait<'a> = Pin<Box<dyn Future<Output = Reservation> + 'a>>;

fn client(organization: i64, caller: u64) -> Owner {
    Owner { organization, caller, kind: OwnerKind::Client }
}

fn take_all(budget: &Budget, owner: Owner) -> Reservation {
    let mut reservation = budget.empty(owner);
    while reservation.try_resize(reservation.amount() + 1) {}
    reservation
}

#[test]
fn each_share_is_a_fraction_of_what_the_others_have_left() {
    let budget = Budget::new("memory", 400, HALVES);
    let user = Owner { kind: OwnerKind::User, ..client(3, 1) };
    let held = [client(1, 1), client(1, 2), client(2, 1), user].map(|it| take_all(&budget, it));
    assert_eq!(held.each_ref().map(Reservation::amount), [100, 50, 63, 10]);
    drop(held);
    assert_eq!(budget.reserved(), 0);
}

#[test]
fn any_number_of_users_leaves_room_for_their_organizations_clients() {
    let budget = Budget::new("memory", 400, HALVES);
    let user = |caller| Owner { kind: OwnerKind::User, ..client(1, caller) };
    let _held = Vec::from_iter((0..1000).map(|caller| take_all(&budget, user(caller))));
    assert_eq!(budget.reserved(), 150);
    assert_eq!(take_all(&budget, client(1, 0)).amount(), 25);
}

#[tokio::test]
async fn turns_go_round_the_organizations_and_then_round_their_callers() {
    let budget = Budget::new("turns", 1, Shares::of_turns(0.5));
    let mut turn = budget.try_reserve(client(9, 9), 1).unwrap();
    let mut waits: Vec<Wait> = Vec::new();
    for (organization, caller) in [(1, 1), (1, 1), (1, 1), (1, 2), (2, 1), (2, 1)] {
        let mut wait: Wait = Box::pin(budget.wait_for(client(organization, caller), 1));
        assert!(poll!(&mut wait).is_pending());
        waits.push(wait);
    }

    let mut served = Vec::new();
    while !waits.is_empty() {
        drop(turn);
        (turn, _, waits) = futures::future::select_all(waits).await;
        served.push((turn.owner().organization, turn.owner().caller));
    }
    assert_eq!(served, [(1, 1), (2, 1), (1, 2), (2, 1), (1, 1), (1, 1)]);
}

#[tokio::test]
async fn work_that_does_not_fit_may_be_retried_unless_it_never_could_fit() {
    let budget = Budget::new("memory", 400, HALVES);
    let _held = take_all(&budget, client(1, 1));
    assert!(matches!(budget.reserve(client(1, 1), 100).await, Err(Error::OverBudget("memory"))));
    assert!(matches!(budget.reserve(client(1, 1), 101).await, Err(Error::TooLarge(_))));
}

#[tokio::test]
async fn nothing_is_lost_or_overdrawn_and_every_waiter_is_served_in_the_end() {
    let mut waiters_served = 0;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let budget = Budget::new("memory", 64, HALVES);
        let mut held: Vec<Reservation> = Vec::new();
        let mut waits: Vec<Wait> = Vec::new();

        for _ in 0..300 {
            let owner = client(rng.i64(0..3), rng.u64(..4));
            let amount = rng.usize(1..=16);
            match rng.u8(..6) {
                0 | 1 => waits.push(Box::pin(budget.wait_for(owner, amount))),
                2 if !held.is_empty() => drop(held.swap_remove(rng.usize(..held.len()))),
                3 if !held.is_empty() => drop(held[0].try_resize(amount)),
                // This waiter may have been served without having noticed yet.
                4 if !waits.is_empty() => drop(waits.swap_remove(rng.usize(..waits.len()))),
                _ => collect_served(&mut waits, &mut held).await,
            }
            let held_amount = held.iter().map(Reservation::amount).sum();
            assert!((held_amount..=64).contains(&budget.reserved()), "seed {seed}");
        }

        waiters_served += waits.len();
        for _ in 0..=waits.len() {
            held.clear();
            collect_served(&mut waits, &mut held).await;
        }
        held.clear();
        assert_eq!((waits.len(), budget.reserved()), (0, 0), "seed {seed}");
    }
    assert!(waiters_served > 1000);
}

async fn collect_served(waits: &mut Vec<Wait<'_>>, held: &mut Vec<Reservation>) {
    for mut wait in std::mem::take(waits) {
        match poll!(tokio::task::unconstrained(&mut wait)) {
            Poll::Ready(reservation) => held.push(reservation),
            Poll::Pending => waits.push(wait),
        }
    }
}
