//! The custom scalars, `JSON`, `Envelope` and `DateTime`.

use async_graphql::{InputValueError, InputValueResult, MaybeUndefined, Scalar, ScalarType, Value};
use chrono::{SecondsFormat, Utc};
use serde_json::value::RawValue;

use crate::api::graphql::template::ENVELOPE_MARKER;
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
    pub fn of_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }

    /// The text of an argument. Input coercion has put it in `Value::Binary`, exactly as it was sent.
    pub fn into_text(json: Option<Self>) -> Result<Option<Box<RawValue>>> {
        let Some(Self(Value::Binary(text))) = json else { return Ok(None) };
        serde_json::from_slice(&text).map_err(|cause| Error::invalid("JSON", cause))
    }

    /// As [`into_text`](Self::into_text), for an argument whose null is a value.
    pub fn into_text_keeping_null(json: MaybeUndefined<Self>) -> Result<Option<Box<RawValue>>> {
        match json {
            MaybeUndefined::Null => Ok(Some(RawValue::NULL.to_owned())),
            other => Self::into_text(other.take()),
        }
    }
}

/// It resolves to a marker, which a template replaces by the envelope's own bytes.
pub struct Envelope;

/// The version 1.0 envelope as a JSON object. `feedgate types` prints its TypeScript type.
#[Scalar]
impl ScalarType for Envelope {
    fn parse(value: Value) -> InputValueResult<Self> {
        Err(InputValueError::expected_type(value))
    }

    fn to_value(&self) -> Value {
        Value::String(ENVELOPE_MARKER.clone())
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
