//! JSON text handled as text, so that key order and every number survive.

use std::cell::RefCell;

use serde_json::value::RawValue;

const MAX_DEPTH: usize = 64;

/// Valid, compact JSON text of bounded depth.
#[derive(Debug, Clone)]
pub struct Payload(Box<str>);

impl Payload {
    pub fn empty_object() -> Self {
        Self("{}".into())
    }

    pub fn new(raw: Box<RawValue>) -> Result<Self, Flaw> {
        let text: Box<str> = raw.into();
        let (mut compact, mut copied, mut depth) = (String::new(), 0, 0);
        for (at, byte) in outside_strings(&text) {
            match byte {
                b'{' | b'[' if depth == MAX_DEPTH => return Err(Flaw::TooDeep),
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
    pub fn object(mut raw: Box<RawValue>) -> Result<Self, Flaw> {
        if raw.get().starts_with('"') {
            let text = serde_json::from_str(raw.get()).map_err(Flaw::NotJson)?;
            raw = RawValue::from_string(text).map_err(Flaw::NotJson)?;
        }
        if raw.get().starts_with('{') { Self::new(raw) } else { Err(Flaw::NotAnObject) }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error("is nested more than 64 deep")]
    TooDeep,
    #[error("must be a JSON object")]
    NotAnObject,
    #[error("must be a JSON object, or a string that holds one ({0})")]
    NotJson(serde_json::Error),
}

/// The bytes of valid JSON that lie outside its strings, with their offsets.
fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        while *bytes.get(at)? == b'"' {
            at = end_of_string(bytes, at + 1);
        }
        at += 1;
        Some((at - 1, bytes[at - 1]))
    })
}

/// The offset just past the quote that closes the string whose content starts at `at`.
pub fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(skip) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + skip] == b'"' {
            return at + skip + 1;
        }
        at += skip + 2;
    }
    bytes.len()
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

/// The number literal that `text` starts with.
pub fn leading_number(text: &str) -> &str {
    let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
    &text[..text.bytes().take_while(is_part).count()]
}

/// The first number in valid JSON whose value a 64-bit integer or float would change.
pub fn first_inexact_number(json: &str) -> Option<&str> {
    let mut checked = 0;
    outside_strings(json).find_map(|(at, byte)| {
        if at < checked || !matches!(byte, b'-' | b'0'..=b'9') {
            return None;
        }
        let number = leading_number(&json[at..]);
        checked = at + number.len();
        (!survives_parsing(number)).then_some(number)
    })
}

/// Whether this literal still has its value after being parsed and written out again.
pub fn survives_parsing(number: &str) -> bool {
    let parsed = number.parse::<serde_json::Number>();
    parsed.is_ok_and(|parsed| significand(number) == significand(&parsed.to_string()))
}

/// A literal's significant digits and the power of ten of the last one.
fn significand(number: &str) -> Option<(String, i64)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_end_matches('0');
    let shift = (digits.len() - significant.len()) as i64 - fraction.len() as i64;
    match significant.trim_start_matches('0') {
        "" => Some((String::new(), 0)),
        digits => Some((digits.to_owned(), exponent.parse::<i64>().ok()?.checked_add(shift)?)),
    }
}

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
            assert_eq!(first_inexact_number(&pretty), None);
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
        assert!(matches!(Payload::new(nested(65)), Err(Flaw::TooDeep)));
    }

    #[test]
    fn only_numbers_that_would_change_are_inexact() {
        for number in ["0", "-0", "1.10", "1e2", "0.1", "18446744073709551615", "1e300", "0e99999"]
        {
            assert!(survives_parsing(number), "{number}");
        }
        for number in ["123456789012345678901234567890", "1e400", "1e-400", "0.10000000000000001"] {
            assert_eq!(first_inexact_number(&format!(r#"{{"1e999":[1,{number}]}}"#)), Some(number));
        }
    }
}
