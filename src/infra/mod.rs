//! What every other module builds on. Nothing here knows what an event is.

pub mod budget;
pub mod db;
pub mod digest;
pub mod error;
pub mod keys;
pub mod loopback;
pub mod metrics;
