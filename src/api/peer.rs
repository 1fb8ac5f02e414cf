//! The HTTP connection that a request came on, and whose share it is counted against.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::unidentified::UnidentifiedEntry;
use crate::infra::budget::{Owner, Reservation};
use crate::infra::error::Result;
use crate::limits;
use crate::resources::Resources;

/// What hyper keeps for a connection whose requests are small. Its read buffer grows with larger ones.
const CONNECTION_BYTES: usize = 32 * 1024;

pub struct Peer {
    pub address: IpAddr,
    /// Cancelling this token drops the connection, even if it has unsent bytes.
    pub disconnect: CancellationToken,
    counted_against: Mutex<CountedAgainst>,
    is_stream: AtomicBool,
}

enum CountedAgainst {
    Nobody {
        _entry: UnidentifiedEntry,
    },
    /// The caller of the latest request that had a valid token. Behind a proxy, that changes often.
    Caller {
        _connection: Reservation,
        memory: Reservation,
    },
}

impl Peer {
    pub fn new(address: IpAddr, disconnect: CancellationToken, entry: UnidentifiedEntry) -> Self {
        let counted_against = Mutex::new(CountedAgainst::Nobody { _entry: entry });
        Self { address, disconnect, counted_against, is_stream: false.into() }
    }

    /// Counts the connection against this caller, who has sent a request of `request_bytes` on it.
    pub async fn identify(
        &self,
        resources: &Resources,
        owner: Owner,
        request_bytes: usize,
    ) -> Result<()> {
        let mut bytes = CONNECTION_BYTES + 2 * request_bytes.min(limits::HEADER_BYTES);
        if let CountedAgainst::Caller { memory, .. } = &mut *self.counted_against.lock() {
            bytes = bytes.max(memory.amount());
            if memory.owner() == owner && memory.try_resize(bytes) {
                return Ok(());
            }
        }
        let memory = resources.memory.reserve(owner, bytes).await?;
        let connection = resources.connections.reserve(owner, 1).await?;
        *self.counted_against.lock() = CountedAgainst::Caller { _connection: connection, memory };
        Ok(())
    }

    /// The response is a subscription, whose subscriber may stop reading for as long as it likes.
    pub fn begin_stream(&self) {
        self.is_stream.store(true, Ordering::Relaxed);
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream.load(Ordering::Relaxed)
    }
}
