//! The custom scalars, `JSON` and `DateTime`.

use async_graphql::{InputValueError, InputValueResult, Scalar, ScalarType, Value};
use chrono::{SecondsFormat, Utc};
use serde_json::value::RawValue;

use crate::infra::error::{Error, Result};

pub struct Json(Value);

/// Any JSON value. Where an object is expected, a string holding JSON text is accepted too.
#[Scalar(name = "JSON")]
impl ScalarType for Json {
    fn parse(value: Value) -> InputValueResult<Self> {
        Ok(Self(value))
    }

    fn to_value(&self) -> Value {
        self.0.clone()
    }
}

impl Json {
    pub fn of_text(text: &RawValue) -> Option<Self> {
        serde_json::from_str(text.get()).ok().map(Self)
    }

    /// The text of an argument. Input coercion has put it in `Value::Binary`, exactly as it was sent.
    pub fn into_text(json: Option<Self>) -> Result<Option<Box<RawValue>>> {
        let Some(Self(Value::Binary(text))) = json else { return Ok(None) };
        serde_json::from_slice(&text).map_err(|cause| Error::invalid("JSON", cause))
    }
}

/// The time stays text here. The publishing code parses it for every API, and refuses a time with no
/// offset.
pub struct DateTime(pub String);

/// RFC 3339 with an explicit offset.
#[Scalar]
impl ScalarType for DateTime {
    fn parse(value: Value) -> InputValueResult<Self> {
        match value {
            Value::String(text) => Ok(Self(text)),
            other => Err(InputValueError::expected_type(other)),
        }
    }

    fn to_value(&self) -> Value {
        Value::String(self.0.clone())
    }
}

impl From<chrono::DateTime<Utc>> for DateTime {
    fn from(time: chrono::DateTime<Utc>) -> Self {
        Self(time.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}
