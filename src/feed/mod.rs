//! Live subscriptions, whatever their transport.
//!
//! A subscription gets every matching event after its start, once and in id order. It is a cursor, not
//! a queue: it is read only as fast as its client takes the bytes.

mod live_grant;
mod position;
mod position_limits;
mod position_store;
pub mod position_table;
mod subscription;

pub use live_grant::{Interruption, LiveGrant, Sending};
pub use position::{Position, PositionName};
pub use position_store::PositionStore;
pub use subscription::{Subscription, SubscriptionRequest, Target};
