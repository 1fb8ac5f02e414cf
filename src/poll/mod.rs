//! Keeps this node up to date with the database.
//!
//! One [`Poller`] asks for the heads of the log and of the journal every 100 ms, and sooner when it is
//! notified. It has the access cache refreshed and the tail moved forward, and it notices a failover.
//! [`Status`] tells the rest of the node how recent that knowledge is.

mod listener;
mod poller;
mod status;

pub use listener::listen;
pub use poller::{Caches, Poller};
pub use status::{Health, Status, Update};
