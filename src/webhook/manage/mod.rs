//! What a caller can do with its webhooks and their deliveries. Nothing here sends a request.

mod bulk;
mod explain;
mod lag;
mod list_deliveries;
mod redeliver;
mod webhooks;

pub use explain::Explanation;
pub use lag::lag;
pub use list_deliveries::{DeliveryList, DeliveryQuery, DeliveryStart, count_dead_letters};
pub use webhooks::{Rotated, Webhooks, all, delete_all_of_client};
