//! What a caller can do, whatever the transport. This is where the modules below are used together.

mod call;
mod consumers;
mod delete_client;
mod delete_organization;
pub mod erase;
mod event_types;
mod gateway;
mod read_events;
mod webhook_filters;

pub use call::{Call, Durability};
pub use consumers::Backlog;
pub use delete_client::delete_client;
pub use delete_organization::delete_organization;
pub use gateway::Gateway;
pub use read_events::ReplayRequest;
pub use webhook_filters::WebhookFilters;
