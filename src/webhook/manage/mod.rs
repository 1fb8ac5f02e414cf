//! What a caller can do with its webhooks and their deliveries. Nothing here sends a request.

mod explain;
mod list_deliveries;
mod redeliver;
mod webhooks;

pub use explain::{Explanation, lag};
pub use list_deliveries::{DeliveryList, DeliveryQuery, DeliveryStart};
pub use webhooks::{Rotated, Webhooks, all, delete_all_of_client};
