//! Webhooks: their configuration, their deliveries, and the sender.
//!
//! A webhook is a cursor into the log. Every matching event gets a first attempt, in id order, and then
//! the retries of its policy; each attempt carries the bytes that feeds and replay carry.

mod address_guard;
pub mod cleanup;
mod configuration;
pub mod delivery;
mod headers;
mod manage;
mod order_key;
mod retry_policy;
mod secrets;
pub mod send;
mod sender_state;
mod settings;
mod signature;
mod type_mistakes;

pub use address_guard::AddressGuard;
pub use configuration::{Health, Webhook};
pub use headers::HeaderInput;
pub use manage::{
    DeliveryList, DeliveryQuery, DeliveryStart, Explanation, Rotated, Webhooks, all,
    count_dead_letters, delete_all_of_client, lag,
};
pub use order_key::OrderKey;
pub use retry_policy::RetryPolicy;
pub use settings::Settings;
pub use signature::{Secret, Signer};
