//! The decisions of one webhook's worker, as a state machine with no I/O. [`worker`](super::worker) carries them out.
//!
//! [`state`] has the state and what it is told. [`next_action`] chooses what to do, and [`finish`] handles the
//! end of an attempt.

mod actions;
mod endpoint;
mod finish;
mod in_flight;
mod next_action;
mod notices;
mod order;
mod pace;
mod retries;
mod state;

pub(super) use actions::{Action, Load, Loaded, Rules, WantedRetries};
pub(super) use state::WorkerState;

#[cfg(test)]
mod tests;
