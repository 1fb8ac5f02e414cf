//! Every correction of async-graphql and apollo-compiler. Cargo.toml pins both to exact versions.
//!
//! `tests/clients/differential.test.js` compares the outcome with graphql-js. After an upgrade of either
//! library, it shows which of these corrections are still needed.

mod executor_input;
mod null_propagation;
mod validation;

pub(super) use executor_input::executor_request;
pub(super) use null_propagation::complete_result;
pub(super) use validation::{
    INTROSPECTION_ADDITIONS, check_missed_rules, is_too_strict, may_follow_from_another_error,
};
