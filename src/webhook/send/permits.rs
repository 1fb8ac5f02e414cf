//! What a worker takes from the node's budgets: a turn and memory for each attempt, a CPU turn for a
//! large one, and the right to keep its connections open.
//!
//! A worker must go on reading its mailbox while it waits for these. So they are asked for without waiting,
//! and a request that fails joins the budget's queue until [`granted`](Permits::granted) resolves.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use crate::infra::budget::{Budget, Owner, Reservation};
use crate::resources::Resources;
use crate::webhook::Webhook;

/// Signing a larger body takes long enough that hundreds of workers at once would delay other tasks.
const LARGE_BODY_BYTES: usize = 16 * 1024;

pub(super) struct Permits {
    resources: Arc<Resources>,
    /// One turn, or none.
    turn: Reservation,
    memory: Reservation,
    kept_connections: Reservation,
    awaited: Option<(Resource, BoxFuture<'static, Reservation>)>,
    cpu_turn: CpuTurn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CpuTurn {
    NotNeeded,
    /// The next body is large, or is likely to be.
    Needed,
    Taken,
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
            cpu_turn: CpuTurn::NotNeeded,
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

    /// Whether a body of this size may be signed now. If not, the worker must first
    /// [`wait_for_cpu`](Self::wait_for_cpu).
    pub fn may_sign(&mut self, body_bytes: usize) -> bool {
        if body_bytes <= LARGE_BODY_BYTES || self.cpu_turn == CpuTurn::Taken {
            return true;
        }
        self.cpu_turn = CpuTurn::Needed;
        false
    }

    /// If a CPU turn is needed, waits for one, and holds it while the node's other tasks run once.
    pub async fn wait_for_cpu(&mut self) {
        if self.cpu_turn == CpuTurn::Needed {
            let _turn = wait_for(self.resources.cpu.clone(), self.turn.owner(), 1).await;
            tokio::task::yield_now().await;
            self.cpu_turn = CpuTurn::Taken;
        }
    }

    /// Hands the turn over to an attempt with a body of this size.
    pub fn take_turn(&mut self, body_bytes: usize) -> Reservation {
        self.cpu_turn =
            if body_bytes > LARGE_BODY_BYTES { CpuTurn::Needed } else { CpuTurn::NotNeeded };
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

    /// A CPU turn that was taken is good only until the worker next waits.
    pub fn end_cpu_turn(&mut self) {
        if self.cpu_turn == CpuTurn::Taken {
            self.cpu_turn = CpuTurn::Needed;
        }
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
