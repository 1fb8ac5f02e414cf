//! GraphQL, whatever the transport. A request goes through these steps:
//!
//! 1. [`document`] parses and validates its text with apollo-compiler, within the [`limits`].
//! 2. [`values`] checks the variables against their types.
//! 3. [`selection`] works out which fields are selected, and with which arguments.
//! 4. [`engine`] has async-graphql run those fields against the [`schema`].
//!
//! [`compat`] holds every correction of the two libraries. [`fast_publish`], [`template`] and [`page_writer`]
//! are shortcuts for speed, and give the same results as the executor.

mod compat;
mod document;
mod engine;
mod errors;
mod fast_publish;
mod limits;
mod page_writer;
mod params;
mod schema;
mod selection;
mod template;
mod values;

pub(super) use engine::{Answer, Engine, Operation, OperationKind, Subscriber};
pub(super) use errors::{Errors, to_json};
pub(super) use params::Params;
pub(super) use schema::Resume;
pub use schema::sdl;
pub(super) use template::{ID_MARKER, Wrapping};
