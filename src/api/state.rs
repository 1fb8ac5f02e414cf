//! What a handler is given besides its request.

use std::net::IpAddr;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::graphql::Engine;
use crate::service::Gateway;

/// What every handler shares.
pub struct Api {
    pub gateway: Arc<Gateway>,
    pub engine: Engine,
    /// The tasks of upgraded connections, which the HTTP server no longer sees.
    pub sockets: TaskTracker,
}

/// The connection that a request came on.
#[derive(Clone)]
pub struct Peer {
    pub address: IpAddr,
    /// Cancelling this token drops the connection, even if it has unsent bytes.
    pub disconnect: CancellationToken,
}
