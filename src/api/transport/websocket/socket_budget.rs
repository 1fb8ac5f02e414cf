//! What a socket has reserved for itself and for its buffers.

use std::net::IpAddr;
use std::pin::Pin;
use std::task::Context;

use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::access::Grant;
use crate::api::unidentified::UnidentifiedEntry;
use crate::infra::budget::{Owner, Reservation};
use crate::infra::error::Result;
use crate::resources::Resources;

/// What an idle socket takes, besides its subscriptions.
const SOCKET_BYTES: u32 = 2560;
/// A socket without a token may buffer this much at no one's cost, so that an ordinary `connection_init`
/// gets through however many others are connecting.
const FREE_BYTES: usize = 8192;

pub struct SocketBudget {
    memory: Reservation,
    /// What the socket takes when its buffers are empty.
    idle_bytes: u32,
    identity: Identity,
}

enum Identity {
    Unidentified {
        _entry: UnidentifiedEntry,
        disconnected: Pin<Box<WaitForCancellationFutureOwned>>,
    },
    Caller {
        _connection: Reservation,
    },
}

impl SocketBudget {
    pub fn unidentified(
        resources: &Resources,
        address: IpAddr,
        entry: UnidentifiedEntry,
        disconnect: CancellationToken,
    ) -> Self {
        let disconnected = Box::pin(disconnect.cancelled_owned());
        Self {
            memory: resources.memory.empty(Owner::anonymous(address)),
            idle_bytes: 0,
            identity: Identity::Unidentified { _entry: entry, disconnected },
        }
    }

    pub async fn of_caller(resources: &Resources, caller: &Grant) -> Result<Self> {
        let owner = caller.owner();
        let idle_bytes = SOCKET_BYTES + caller.memory_bytes() as u32;
        let memory = resources.memory.reserve(owner, idle_bytes as usize).await?;
        let identity =
            Identity::Caller { _connection: resources.connections.reserve(owner, 1).await? };
        Ok(Self { memory, idle_bytes, identity })
    }

    /// Takes over the memory that a request has reserved for its reply.
    pub fn add(&mut self, reply_memory: Reservation) {
        self.memory.merge(reply_memory);
    }

    /// Whether the socket has shown no token, and must make room for a newer one.
    #[inline]
    pub fn must_make_room(&mut self, cx: &mut Context) -> bool {
        match &mut self.identity {
            Identity::Unidentified { disconnected, .. } => {
                disconnected.as_mut().poll(cx).is_ready()
            }
            Identity::Caller { .. } => false,
        }
    }

    /// Reserves memory for the socket's buffers as they are now. Returns false if they do not fit.
    #[inline]
    pub fn reserve_buffers(&mut self, bytes: usize) -> bool {
        let needed = match self.identity {
            Identity::Unidentified { .. } => bytes.saturating_sub(FREE_BYTES),
            Identity::Caller { .. } => self.idle_bytes as usize + bytes,
        };
        let fits = self.memory.try_resize(needed);
        if !fits {
            self.memory.budget().count_refusal();
        }
        fits
    }
}
