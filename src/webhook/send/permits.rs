//! What a worker takes from the node's budgets: a turn and memory for each attempt, and the right to keep
//! its connections open.
//!
//! A worker must go on reading its mailbox while it waits for these. So they are asked for without waiting,
//! and a request that fails joins the budget's queue until [`granted`](Permits::granted) resolves.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::infra::budget::{Budget, Owner, Reservation};
use crate::resources::Resources;
use crate::webhook::Webhook;

pub(super) struct Permits {
    resources: Arc<Resources>,
    /// One turn, or none.
    turn: Reservation,
    memory: Reservation,
    kept_connections: Reservation,
    awaited: Option<(Resource, BoxFuture<'static, Reservation>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Resource {
    Turn,
    Memory,
}

impl Permits {
    pub fn new(resources: &Arc<Resources>, webhook: &Webhook) -> Self {
        Self {
            turn: resources.webhook_requests.empty(webhook.owner()),
            memory: resources.memory.empty(webhook.owner()),
            kept_connections: resources.kept_connections.empty(webhook.owner()),
            resources: resources.clone(),
            awaited: None,
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn is_waiting_for_memory(&self) -> bool {
        matches!(self.awaited, Some((Resource::Memory, _)))
    }

    /// Returns whether the worker now has a turn, and waits for nothing else.
    ///
    /// A webhook that has a request in flight gets another only while its client has turns to spare. So a few
    /// that hang cannot take the turns that the client's other webhooks need for their first request.
    pub fn get_turn(&mut self, has_request_in_flight: bool) -> bool {
        if has_request_in_flight
            && self.turn.amount() == 0
            && self.turn.budget().spare(self.turn.owner()) == 0
        {
            return false;
        }
        if !self.is_waiting() && !self.turn.try_resize(1) {
            let turn = wait_for(self.resources.webhook_requests.clone(), self.turn.owner(), 1);
            self.awaited = Some((Resource::Turn, turn));
        }
        !self.is_waiting()
    }

    /// Hands the turn over to an attempt.
    pub fn take_turn(&mut self) -> Reservation {
        self.turn.take()
    }

    pub fn take_memory(&mut self, bytes: usize) -> Option<Reservation> {
        if self.memory.try_resize(bytes) {
            return Some(self.memory.split_off(bytes));
        }
        self.release();
        let memory = wait_for(self.resources.memory.clone(), self.memory.owner(), bytes);
        self.awaited = Some((Resource::Memory, memory));
        None
    }

    /// Resolves when what the worker was waiting for has been granted. It may be cancelled and called again.
    pub async fn granted(&mut self) {
        let Some((resource, wait)) = &mut self.awaited else { return std::future::pending().await };
        let granted = wait.await;
        match resource {
            Resource::Turn => self.turn.merge(granted),
            Resource::Memory => self.memory.merge(granted),
        }
        self.awaited = None;
    }

    pub fn release_turn(&mut self) {
        self.turn.shrink_to(0);
    }

    /// Gives back what no attempt has taken.
    pub fn release(&mut self) {
        self.release_turn();
        self.memory.shrink_to(0);
    }

    /// Whether this many of the webhook's connections may stay open after their requests.
    pub fn may_keep_connections(&mut self, count: usize) -> bool {
        count <= self.kept_connections.amount() || self.kept_connections.try_resize(count)
    }

    pub fn keeps_connections(&self) -> bool {
        self.kept_connections.amount() > 0
    }

    pub fn release_connections(&mut self) {
        self.kept_connections.shrink_to(0);
    }
}

fn wait_for(budget: Budget, owner: Owner, amount: usize) -> BoxFuture<'static, Reservation> {
    async move { budget.wait_for(owner, amount).await }.boxed()
}
