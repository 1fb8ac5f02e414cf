//! Live subscriptions, whatever their transport.
//!
//! A subscription gets every matching event after its start, once and in id order. It is a cursor, not
//! a queue: it is read only as fast as its client takes the bytes.

mod pass;
mod position;
mod store;
mod subscription;

pub use pass::{Interruption, Pass};
pub use position::{Position, PositionName};
pub use store::{EXPIRED_POSITIONS, PositionStore};
pub use subscription::{Request, Subscription, Target};

/// About how much a connection is given in one write.
pub const CHUNK_BYTES: usize = 128 * 1024;
/// How often a quiet connection shows a sign of life, so that proxies keep it open.
pub const HEARTBEAT: std::time::Duration = std::time::Duration::from_secs(12);
