//! JSON text handled as text, so that key order and every number survive.

use std::borrow::Cow;
use std::cell::RefCell;

use serde_json::value::RawValue;

use crate::limits;

/// Valid, compact JSON text of bounded depth.
#[derive(Debug, Clone)]
pub struct Payload(Box<str>);

impl Payload {
    pub fn empty_object() -> Self {
        Self("{}".into())
    }

    pub fn new(raw: Box<RawValue>) -> Result<Self, PayloadError> {
        let text: Box<str> = raw.into();
        let mut compact = String::new();
        let mut copied = 0;
        let mut depth = 0;
        for (at, byte) in outside_strings(&text) {
            match byte {
                b'{' | b'[' if depth == limits::PAYLOAD_DEPTH.max => {
                    return Err(PayloadError::TooDeep);
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                b' ' | b'\t' | b'\r' | b'\n' => {
                    compact.push_str(&text[copied..at]);
                    copied = at + 1;
                }
                _ => {}
            }
        }
        Ok(Self(if copied == 0 { text } else { (compact + &text[copied..]).into() }))
    }

    /// Takes an object, or a string that holds an object's text.
    pub fn object(mut raw: Box<RawValue>) -> Result<Self, PayloadError> {
        if raw.get().starts_with('"') {
            let text = serde_json::from_str(raw.get()).map_err(PayloadError::NotJson)?;
            raw = RawValue::from_string(text).map_err(PayloadError::NotJson)?;
        }
        if raw.get().starts_with('{') { Self::new(raw) } else { Err(PayloadError::NotAnObject) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("is nested more than 64 deep")]
    TooDeep,
    #[error("must be a JSON object")]
    NotAnObject,
    #[error("must be a JSON object, or a string that holds one ({0})")]
    NotJson(serde_json::Error),
}

/// The bytes of valid JSON that lie outside its strings, with their offsets.
pub(super) fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = json.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        while *bytes.get(at)? == b'"' {
            at = end_of_string(bytes, at + 1);
        }
        at += 1;
        Some((at - 1, bytes[at - 1]))
    })
}

/// The offset just past the quote that closes the string whose content starts at `at`.
pub(super) fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(skip) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + skip] == b'"' {
            return at + skip + 1;
        }
        at += skip + 2;
    }
    bytes.len()
}

/// No fewer than the number of values in this JSON text, at any depth. It is found without parsing.
pub fn most_values(json: &str) -> usize {
    1 + memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count()
}

/// The text that a JSON string stands for. One with half a surrogate pair stands for none, and keeps its
/// escapes.
pub(super) fn unquote(quoted: &str) -> Cow<'_, str> {
    let inside = quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default();
    if !inside.contains('\\') {
        return inside.into();
    }
    serde_json::from_str::<String>(quoted).map_or(inside.into(), Cow::Owned)
}

/// A copy of compact JSON that serde_json can read. A number beyond the range of a float becomes the largest
/// float, and a string with half a surrogate pair keeps its escapes as text.
pub fn within_parser_limits(json: &str) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    let mut token_start = 0;
    for (at, byte) in outside_strings(json).filter(|(_, byte)| b"{}[],:".contains(byte)) {
        let token = &json[token_start..at];
        if token.starts_with('"') {
            quote(&mut out, &unquote(token));
        } else if let Ok(number) = token.parse::<f64>()
            && number.is_infinite()
        {
            out.extend(format!("{:e}", f64::MAX.copysign(number)).bytes());
        } else {
            out.extend(token.bytes());
        }
        out.push(byte);
        token_start = at + 1;
    }
    out
}

/// Appends `text` as a JSON string.
pub fn quote(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a string always serializes");
}

/// `text` as a JSON string, for long text.
pub fn quoted(text: &str) -> Box<[u8]> {
    thread_local! {
        /// The escaper wants room for its worst case, six times the text.
        static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.clear();
        json_escape_simd::escape_into(text, scratch);
        scratch.as_slice().into()
    })
}

/// The message of a parser's error, without the line and column that serde_json appends to it.
pub fn error_cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let suffix = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&suffix).unwrap_or(&message).to_owned()
}

/// For `#[serde(default, deserialize_with)]` on a field where a null is not the same as leaving it out.
pub fn keep_null<'de, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<Box<RawValue>>, D::Error> {
    serde::Deserialize::deserialize(field).map(Some)
}

/// Ends an array or an object whose every member was written with a comma after it.
pub fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// Implements `Deserialize` for a struct that derives it with `#[serde(remote = "Self")]`, so that only a
/// JSON object is accepted. The derived code would also read an array as the fields in their order.
macro_rules! deserialize_from_object_only {
    ($type:ty, $expected:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct ObjectVisitor;

                impl<'de> serde::de::Visitor<'de> for ObjectVisitor {
                    type Value = $type;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($expected)
                    }

                    fn visit_map<A: serde::de::MapAccess<'de>>(
                        self,
                        map: A,
                    ) -> Result<$type, A::Error> {
                        <$type>::deserialize(serde::de::value::MapAccessDeserializer::new(map))
                    }
                }

                deserializer.deserialize_map(ObjectVisitor)
            }
        }
    };
}
pub(crate) use deserialize_from_object_only;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn raw(text: &str) -> Box<RawValue> {
        RawValue::from_string(text.into()).unwrap()
    }

    fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..6))
                .map(|_| rng.choice(" \"\\{]\n1é😀".chars().collect::<Vec<_>>()).unwrap())
                .collect()
        };
        match rng.u32(..if depth == 0 { 4 } else { 6 }) {
            0 => json!(rng.bool()),
            1 => json!(rng.i64(..)),
            2 => json!(rng.f64() * 10f64.powi(rng.i32(-30..30))),
            3 => json!(text(rng)),
            4 => (0..rng.u32(..4)).map(|_| random_value(rng, depth - 1)).collect(),
            _ => (0..rng.u32(..4)).map(|_| (text(rng), random_value(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn compacting_any_pretty_json_gives_its_compact_form() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let value = random_value(&mut rng, 4);
            let pretty = serde_json::to_string_pretty(&value).unwrap();
            assert_eq!(Payload::new(raw(&pretty)).unwrap().as_str(), value.to_string());
        }
    }

    #[test]
    fn the_fast_escaper_writes_what_serde_json_does() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let text = random_value(&mut rng, 4).to_string();
            assert_eq!(*quoted(&text), *serde_json::to_vec(&text).unwrap());
        }
    }

    #[test]
    fn depth_is_limited_to_64() {
        let nested = |depth| raw(&("[".repeat(depth) + &"]".repeat(depth)));
        assert!(Payload::new(nested(64)).is_ok());
        assert!(matches!(Payload::new(nested(65)), Err(PayloadError::TooDeep)));
    }
}
