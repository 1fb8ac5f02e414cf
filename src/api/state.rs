//! What a handler is given besides its request.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::graphql::Engine;
use super::unidentified::Unidentified;
use crate::service::Gateway;

/// What every handler shares.
pub struct Api {
    pub gateway: Arc<Gateway>,
    pub engine: Engine,
    /// The tasks of upgraded connections, which the HTTP server no longer sees.
    pub sockets: TaskTracker,
    /// The sockets whose `connection_init` has not been accepted yet.
    pub unidentified_sockets: Arc<Unidentified>,
}
