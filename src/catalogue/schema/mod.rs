//! The JSON Schema of an event type's `data`.

mod compatibility;
mod shape;
mod size;
mod validator;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

pub use shape::{Alternative, Field, Kind, Object, Shape};
pub use validator::Violation;

use crate::event::json::Payload;
use crate::infra::digest;
use crate::infra::error::{Error, Result};
use crate::limits;

#[derive(Debug, Clone)]
pub struct Schema {
    text: Box<RawValue>,
    /// Finds its compiled form, which equal schemas share.
    digest: Uuid,
}

impl Schema {
    /// Checks a schema that a caller has given.
    pub fn new(given: Box<RawValue>) -> Result<Self> {
        let text = Payload::object(given).map_err(|cause| Error::invalid("schema", cause))?;
        limits::SCHEMA.check("schema", text.as_str().len())?;
        let schema = Self::stored(text.as_str().to_owned())
            .map_err(|cause| Error::invalid("schema", cause))?;
        validator::find_or_compile(schema.digest, schema.text())?;
        schema.shape()?;
        Ok(schema)
    }

    /// A schema that was checked when it was stored. It is compiled when it is first needed.
    pub fn stored(text: String) -> serde_json::Result<Self> {
        Ok(Self { digest: digest::of([&text]), text: RawValue::from_string(text)? })
    }

    pub fn text(&self) -> &RawValue {
        &self.text
    }

    /// `data` must be compact JSON.
    pub fn check(&self, data: &str) -> Result<(), Violation> {
        let compiled = validator::find_or_compile(self.digest, self.text());
        compiled
            .map_err(|cause| Violation { path: "data".into(), cause: cause.to_string() })?
            .check(data)
    }

    /// A bound on the steps that it takes to check this many bytes. `None` if it has to be compiled first.
    pub fn most_steps(&self, data_bytes: usize) -> Option<usize> {
        Some(validator::find(self.digest)?.size.parts * data_bytes)
    }

    /// What a reader may rely on in data that passes.
    pub fn shape(&self) -> Result<Shape> {
        let document: Value = size::parse(self.text())?;
        size::measure(&document)?;
        Shape::of_data(&document)
    }

    /// Fails, with the reason, if a reader that was written for this schema could break on data that passes
    /// `next`. `None` stands for no schema.
    pub fn check_replacement(&self, next: Option<&Self>) -> Result<()> {
        if next.is_some_and(|next| next.digest == self.digest) {
            return Ok(());
        }
        let next_shape = next.map_or_else(|| Shape::of_data(&Value::Bool(true)), Self::shape)?;
        compatibility::check(&self.shape()?, &next_shape).map_err(|reason| {
            Error::invalid(
                "schema",
                format!("{reason}, which would break readers; set force to accept that"),
            )
        })
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

#[cfg(test)]
mod tests;
