//! A JSON value that a condition can compare: anything but an array or an object.

use compact_str::CompactString;

use super::decimal::Decimal;
use super::json;

/// Strings are in the order of their code points.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scalar {
    Null,
    Boolean(bool),
    Number(Decimal),
    String(CompactString),
}

impl Scalar {
    /// `text` must be valid JSON. Returns `None` for an array or an object.
    pub fn parse(text: &str) -> Option<Self> {
        match text.as_bytes().first()? {
            b'[' | b'{' => None,
            b'n' => Some(Self::Null),
            b't' => Some(Self::Boolean(true)),
            b'f' => Some(Self::Boolean(false)),
            b'"' => Some(Self::String(json::unquote(text).into())),
            _ => Some(Self::Number(Decimal::parse(text))),
        }
    }

    pub fn has_type_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}
