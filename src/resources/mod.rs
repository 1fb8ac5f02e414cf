//! What a node has only so much of, as [budgets](crate::infra::budget) that its callers share.
//!
//! Whatever grows with a caller's input reserves memory first: a request's body, its variables and its
//! reply, a page of events, a socket's buffers, a subscription, and a webhook's request.

mod memory_size;
mod request_budget;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

pub use memory_size::MemorySize;
pub use request_budget::RequestBudget;

use crate::infra::budget::{Budget, Shares};
use crate::limits;

/// File descriptors for Postgres, listeners and the runtime.
const OWN_DESCRIPTORS: usize = 64;

pub struct Resources {
    /// In bytes.
    pub memory: Budget,
    /// Turns at work that takes long enough to delay others.
    pub cpu: Budget,
    /// Incoming connections that have shown a token.
    pub connections: Budget,
    pub subscriptions: Budget,
    /// Webhook requests in flight.
    pub webhook_requests: Budget,
    /// Connections to endpoints that stay open between requests.
    pub kept_connections: Budget,
    pub lookups: Budget,
    /// How many HTTP connections, and how many sockets, may be open without having shown a token.
    pub unidentified_connections: usize,
    pub unidentified_sockets: usize,
}

impl Resources {
    /// Divides this much memory, and the process's cores and file descriptors.
    pub fn new(memory: MemorySize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let descriptors = raise_descriptor_limit();
        let webhook_requests =
            (descriptors / 8).min(memory.bytes() / limits::MEMORY_PER_WEBHOOK_REQUEST);
        let kept_connections = webhook_requests / 2;
        let unidentified_connections =
            (descriptors / 16).min(memory.bytes() / limits::MEMORY_PER_UNIDENTIFIED_CONNECTION);
        let unidentified_sockets =
            (descriptors / 16).min(memory.bytes() / limits::MEMORY_PER_UNIDENTIFIED_SOCKET);
        let others =
            webhook_requests + kept_connections + unidentified_connections + unidentified_sockets;
        let connections = (descriptors - others).saturating_sub(OWN_DESCRIPTORS);

        let only_users_limited =
            Shares { user_limit: limits::SUBSCRIPTIONS_PER_USER.max, ..Shares::of_turns(1.0) };
        let outgoing = |name, capacity| Budget::new(name, capacity, limits::OUTGOING_SHARES);
        Self {
            memory: Budget::new("memory", memory.bytes(), limits::MEMORY_SHARES),
            cpu: Budget::new("cpu", cores, limits::CPU_SHARES),
            connections: Budget::new("connections", connections, limits::CONNECTION_SHARES),
            subscriptions: Budget::new("subscriptions", u32::MAX as usize, only_users_limited),
            webhook_requests: outgoing("webhook_requests", webhook_requests),
            kept_connections: outgoing("kept_connections", kept_connections),
            lookups: outgoing("lookups", limits::LOOKUPS),
            unidentified_connections,
            unidentified_sockets,
        }
    }
}

/// Each connection needs a file descriptor, and the usual soft limit is only 1,024. Returns the new limit.
fn raise_descriptor_limit() -> usize {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).expect("every Unix has this limit");
    let limit = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    limit.min(u32::MAX.into()) as usize
}
