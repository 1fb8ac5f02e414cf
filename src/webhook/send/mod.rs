//! Sends the webhooks that this node holds.
//!
//! 1. [`lease_holder`] renews the node's lease, claims its share of the webhooks, and starts a [`worker`] for each.
//! 2. [`match_index`] looks at every new event, and wakes the workers that want it through their [`mailbox`].
//! 3. A worker takes new events from its [`log_reader`] and stored ones from [`load`], and makes each
//!    [`attempt`]. [`worker_state`] decides what it does next, within the [`permits`] that it gets from the node.
//! 4. [`recorder`] commits outcomes and cursors together, in batches. So a worker needs no database round
//!    trip between its requests.

mod attempt;
mod connector;
mod context;
mod http_client;
mod job;
mod lease;
mod lease_holder;
mod load;
mod log_reader;
mod mailbox;
mod match_index;
mod outcome;
mod permits;
mod record;
mod recorder;
mod request_errors;
mod resolver;
mod sender;
mod status_tap;
mod unsent;
mod worker;
mod worker_state;

pub use http_client::{AGENT, HttpClient};
pub use sender::Sender;
