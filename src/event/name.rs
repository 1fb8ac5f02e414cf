//! The rules for names, ids and keys. Each check returns the cause; the caller names the field.

use crate::infra::error::{Error, Problem, Result};
use crate::limits;

pub type Check = fn(&str) -> Result<(), &'static str>;

pub fn id(text: &str) -> Result<(), &'static str> {
    if text.is_empty() {
        Err("must not be empty")
    } else if text.len() > limits::NAME_BYTES {
        Err("is longer than 255 bytes")
    } else if text.chars().any(char::is_control) {
        Err("must not hold control characters")
    } else {
        Ok(())
    }
}

/// The rule for event names and categories, which must be ASCII to fit in HTTP headers.
pub fn ascii(text: &str) -> Result<(), &'static str> {
    id(text)?;
    if text.is_ascii() { Ok(()) } else { Err("must be printable ASCII") }
}

pub fn description(text: &str) -> Result<(), &'static str> {
    if text.len() > limits::DESCRIPTION_BYTES {
        Err("is longer than 2,000 bytes")
    } else if text.contains('\0') {
        Err("must not hold a NUL character")
    } else {
        Ok(())
    }
}

pub fn check(field: &str, text: &str, rule: Check) -> Result<()> {
    rule(text).map_err(|cause| Error::invalid(field, cause))
}

pub fn check_list(field: &'static str, names: &[String], rule: Check) -> Result<()> {
    limits::LIST_ENTRIES.check(field, names.len())?;
    for (index, name) in names.iter().enumerate() {
        rule(name)
            .map_err(|cause| Error::InvalidInput(Problem::new(cause)).in_item(field, index))?;
    }
    Ok(())
}

/// A set of names. It is sorted and has no duplicates, so `["b", "a", "b"]` equals `["a", "b"]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Set(Vec<String>);

impl Set {
    #[inline]
    pub fn contains(&self, name: &str) -> bool {
        self.0.binary_search_by(|held| held.as_str().cmp(name)).is_ok()
    }

    pub fn without(&self, name: &str) -> Self {
        Self(self.0.iter().filter(|held| *held != name).cloned().collect())
    }

    /// Whether the set holds the text of `start` followed by that of `end`.
    #[inline]
    pub fn contains_joined(&self, start: &str, end: &str) -> bool {
        self.0.binary_search_by(|held| held.bytes().cmp(start.bytes().chain(end.bytes()))).is_ok()
    }

    /// What it counts for in a limit on stored bytes, which is about the memory that it takes.
    pub fn stored_bytes(&self) -> usize {
        self.0.iter().map(|name| name.len() + limits::LIST_ENTRY_BYTES).sum()
    }
}

impl From<Vec<String>> for Set {
    fn from(mut names: Vec<String>) -> Self {
        names.sort_unstable();
        names.dedup();
        Self(names)
    }
}

impl std::ops::Deref for Set {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

/// Whether `limit` contains `name`. With no limit this is always true. With a limit and no name it is
/// false.
#[inline]
pub fn within(limit: Option<&Set>, name: Option<&str>) -> bool {
    limit.is_none_or(|limit| name.is_some_and(|name| limit.contains(name)))
}
