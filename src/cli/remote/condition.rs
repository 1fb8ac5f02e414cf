//! The value of a `--where` flag.

use serde_json::value::{RawValue, to_raw_value};

use crate::event::{ConditionInput, Scalar};

/// Reads `PATH=VALUE`, or a condition as a JSON object.
///
/// A shell does not tell the number 5 from the string "5", so `data.id=5` matches both.
pub fn parse(text: &str) -> Result<Box<RawValue>, String> {
    let condition = if text.trim_start().starts_with('{') {
        serde_json::from_str(text).map_err(|cause| cause.to_string())?
    } else {
        let (path, value) =
            text.split_once('=').ok_or("must be PATH=VALUE, or a condition as a JSON object")?;
        let mut values = vec![to_raw_value(value).expect("a string serializes")];
        let as_json = RawValue::from_string(value.to_owned()).ok();
        values.extend(as_json.filter(|json| Scalar::parse(json.get()).is_some()));
        ConditionInput {
            path: path.trim().to_owned(),
            r#in: Some(values),
            ..ConditionInput::default()
        }
    };
    to_raw_value(&condition).map_err(|cause| cause.to_string())
}
