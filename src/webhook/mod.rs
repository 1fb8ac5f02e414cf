//! Webhooks: their configuration, their deliveries, and the sender.
//!
//! A webhook is a cursor into the log. Every matching event gets a first attempt, in id order, and then
//! the retries of its policy; each attempt carries the bytes that feeds and replay carry.

pub mod cleanup;
pub mod delivery;
mod destination;
mod endpoint;
mod explain;
mod manage;
mod redeliver;
mod retry;
pub mod sender;
mod signature;

pub use destination::Guard;
pub use endpoint::{Settings, Webhook};
pub use explain::{Explanation, lag};
pub use manage::{Rotated, Webhooks, all, delete_client};
pub use retry::RetryPolicy;
pub use signature::{Secret, Signer};
