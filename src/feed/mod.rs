//! Live subscriptions, whatever their transport, and the stored positions from which readers resume.
//!
//! A subscription gets every matching event after its start, once and in id order. It is a cursor, not
//! a queue: it is read only as fast as its client takes the bytes.

mod consumer;
mod live_grant;
mod position;
mod position_limits;
mod position_store;
pub mod position_table;
mod receipt;
mod start;
mod subscription;
mod target;

pub use consumer::{Acknowledgement, ConsumerRequest, OpenConsumer, filter_digest};
pub use live_grant::{Interruption, LiveGrant, Sending};
pub use position::Position;
pub use position_store::PositionStore;
pub use receipt::ConsumerKey;
pub use start::{Resume, SubscriptionRequest};
pub use subscription::Subscription;
pub use target::Target;
