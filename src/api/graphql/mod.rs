//! GraphQL, whatever the transport. A request goes through these steps:
//!
//! 1. [`document`] parses and validates its text with apollo-compiler, once it has checked its [`document_size`].
//! 2. [`values`] holds the variables, which [`coercion`] checks against their types.
//! 3. [`selection`] works out which fields are selected, and with which arguments.
//! 4. [`engine`] has async-graphql run those fields against the [`schema`].
//!
//! Each step first reserves its [`memory_estimate`].
//!
//! [`compat`] holds every correction of the two libraries. [`fast_publish`], [`template`] and [`page_writer`]
//! are shortcuts for speed, and give the same results as the executor.

mod coercion;
mod compat;
mod document;
mod document_size;
mod engine;
mod errors;
mod fast_publish;
mod memory_estimate;
mod page_writer;
mod params;
mod schema;
mod selection;
mod template;
mod values;

pub(super) use engine::{Answer, Engine, Operation, OperationKind, Subscriber};
pub(super) use errors::{Errors, to_json};
pub(super) use params::Params;
pub use schema::sdl;
pub(super) use template::{ID_MARKER, Wrapping};
