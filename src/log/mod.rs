//! The event log, and the only module that touches its table.
//!
//! Ids rise in commit order, so a reader that asks for `id > cursor` never skips an event.

mod append;
pub mod erase;
pub mod expiry;
pub mod failover;
mod history;
pub mod partitions;
mod pulse;
mod read;
pub mod retention;
mod route;
mod size;
mod writer;

pub use append::{Appended, Appender, Published};
pub use history::History;
pub use pulse::Pulse;
pub use read::{Page, Span, events_by_id, read};
pub use size::Size;
pub use writer::{Queue, Writer};

/// The channel on which appends and journal changes wake the other nodes.
pub const CHANNEL: &str = "feedgate";
