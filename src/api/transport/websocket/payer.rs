//! Whose share pays for a socket and its buffers.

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

pub struct Payer {
    memory: Reservation,
    /// What the socket takes when its buffers are empty.
    idle_bytes: u32,
    connection: Connection,
}

enum Connection {
    Unidentified {
        _entry: UnidentifiedEntry,
        disconnected: Pin<Box<WaitForCancellationFutureOwned>>,
    },
    Counted {
        _reservation: Reservation,
    },
}

impl Payer {
    pub fn nobody(
        resources: &Resources,
        address: IpAddr,
        entry: UnidentifiedEntry,
        disconnect: CancellationToken,
    ) -> Self {
        let disconnected = Box::pin(disconnect.cancelled_owned());
        Self {
            memory: resources.memory.empty(Owner::anonymous(address)),
            idle_bytes: 0,
            connection: Connection::Unidentified { _entry: entry, disconnected },
        }
    }

    pub async fn caller(resources: &Resources, caller: &Grant) -> Result<Self> {
        let owner = caller.owner();
        let idle_bytes = SOCKET_BYTES + caller.memory_bytes() as u32;
        let memory = resources.memory.reserve(owner, idle_bytes as usize).await?;
        let connection =
            Connection::Counted { _reservation: resources.connections.reserve(owner, 1).await? };
        Ok(Self { memory, idle_bytes, connection })
    }

    /// Takes over the memory that a request has reserved for its reply.
    pub fn add(&mut self, reply_memory: Reservation) {
        self.memory.merge(reply_memory);
    }

    /// Reserves memory for the socket's buffers as they are now. Returns false if the socket has to end: its
    /// buffers do not fit, or it has no token and must make room for a newer one.
    #[inline]
    pub fn pay_for(&mut self, cx: &mut Context, mut buffer_bytes: usize) -> bool {
        if let Connection::Unidentified { disconnected, .. } = &mut self.connection {
            if disconnected.as_mut().poll(cx).is_ready() {
                return false;
            }
            buffer_bytes = buffer_bytes.saturating_sub(FREE_BYTES);
        }
        let fits = self.memory.try_resize(self.idle_bytes as usize + buffer_bytes);
        if !fits {
            self.memory.budget().refuse();
        }
        fits
    }
}
