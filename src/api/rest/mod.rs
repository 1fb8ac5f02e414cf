//! The REST API and the token endpoint. The handlers call the same code as GraphQL's resolvers.

mod bulk_deliveries;
mod consumers;
mod deliveries;
mod event_types;
mod events;
mod extract;
mod members;
mod openapi;
mod openapi_types;
mod paging;
mod path;
mod routes;
mod timestamp;
mod token;
mod webhooks;

pub(super) use path::normalize_path;
pub use routes::document;
pub(super) use routes::routes;
