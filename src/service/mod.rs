//! What a caller can do, whatever the transport. This is where the modules below are used together.

mod call;
mod delete_client;
pub mod erase;
mod event_types;
mod gateway;

pub use call::Call;
pub use delete_client::delete_client;
pub use gateway::Gateway;
