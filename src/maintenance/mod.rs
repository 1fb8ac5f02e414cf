//! Keeps every table from growing for ever.
//!
//! Each [job](jobs) works in small batches. A batch is one transaction, which also saves where the next
//! one starts, so any node can carry on. It waits only briefly for a lock. Jobs take turns, and one that
//! fails holds up no other.

mod jobs;
mod runner;
mod status;

pub use runner::Runner;

pub use status::{JobStatus, status};
