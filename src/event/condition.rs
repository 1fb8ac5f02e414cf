//! The conditions of `where`, which test values of the envelope.

use std::cmp::Ordering;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::limited_json::optional_list;
use super::scalar::Scalar;
use super::{Event, json, name};
use crate::infra::error::{Error, Problem, Result};
use crate::limits;

const ENVELOPE_KEYS: [&str; 13] = [
    "version",
    "eventId",
    "timestamp",
    "level",
    "event",
    "category",
    "groupId",
    "userId",
    "requestId",
    "batchId",
    "error",
    "data",
    "device",
];

/// A condition as a caller writes it.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConditionInput {
    pub path: String,
    /// Unlike in the other fields, a null is kept here, because it is a value to compare with.
    #[serde(
        default,
        deserialize_with = "json::keep_null",
        skip_serializing_if = "Option::is_none"
    )]
    pub eq: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "optional_list", skip_serializing_if = "Option::is_none")]
    pub r#in: Option<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gt: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gte: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lt: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lte: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
}

/// Valid conditions, all of which must hold. They serialize as the caller wrote them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conditions {
    list: Vec<Condition>,
    /// The JSON of the list. It is empty if the list is.
    text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Condition {
    path: String,
    test: Test,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Test {
    /// `eq` and `in`. The values are sorted, and have no duplicates.
    OneOf(Vec<Scalar>),
    /// `gt`, `gte`, `lt` and `lte`. `side` is how a value that passes compares with `bound`.
    Beyond {
        bound: Scalar,
        side: Ordering,
        or_equal: bool,
    },
    Exists(bool),
}

/// An event can pass some conditions only if it has one of `values` at `path`.
#[derive(Clone, Copy)]
pub struct RequiredValues<'a> {
    pub path: &'a str,
    pub values: &'a [Scalar],
}

impl Conditions {
    pub fn new(mut inputs: Vec<ConditionInput>) -> Result<Self> {
        if inputs.is_empty() {
            return Ok(Self::default());
        }
        limits::CONDITIONS.check("where", inputs.len())?;
        let mut list = Vec::with_capacity(inputs.len());
        for (index, input) in inputs.iter_mut().enumerate() {
            list.push(input.validate().map_err(|error| error.in_item("where", index))?);
        }
        let text = serde_json::to_string(&inputs).expect("conditions serialize");
        limits::CONDITION_BYTES.check("where", text.len())?;
        Ok(Self { list, text })
    }

    /// Reads a JSON array of conditions.
    pub fn parse(text: &str) -> Result<Self> {
        limits::CONDITION_BYTES.check("where", text.len())?;
        let inputs = serde_json::from_str(text).map_err(|cause| {
            Error::invalid(
                "where",
                format!("must be a JSON array of conditions ({})", json::error_cause(&cause)),
            )
        })?;
        Self::new(inputs)
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The JSON of the list, or `None` if there is no condition.
    pub fn text(&self) -> Option<&str> {
        (!self.is_empty()).then_some(&self.text)
    }

    #[inline]
    pub fn hold_for(&self, event: &Event) -> bool {
        self.list.iter().all(|condition| condition.test.passes(event.value_at(&condition.path)))
    }

    /// The equality test with the fewest values, by which events can be looked up instead of tested one by one.
    pub fn required_values(&self) -> Option<RequiredValues<'_>> {
        let equalities = self.list.iter().filter_map(|Condition { path, test }| match test {
            Test::OneOf(values) => Some(RequiredValues { path, values }),
            _ => None,
        });
        // Of equally short lists, one inside `data` is the most likely to leave events out.
        equalities.min_by_key(|it| (it.values.len(), !it.path.starts_with("data.")))
    }

    /// The text is held twice: as it was written, and in the parsed values.
    pub fn stored_bytes(&self) -> usize {
        2 * self.text.len() + self.text.matches(',').count() * limits::LIST_ENTRY_BYTES
    }
}

impl Serialize for Conditions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let list: &RawValue =
            serde_json::from_str(self.text().unwrap_or("[]")).expect("it was written as JSON");
        list.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Conditions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl ConditionInput {
    fn validate(&mut self) -> Result<Condition> {
        check_path(&self.path)?;
        let mut tests = Vec::from_iter(self.exists.map(Test::Exists));
        if let Some(values) = &self.r#in {
            tests.push(one_of("in", values)?);
        }
        for (field, bound, side, or_equal) in [
            ("gt", &self.gt, Ordering::Greater, false),
            ("gte", &self.gte, Ordering::Greater, true),
            ("lt", &self.lt, Ordering::Less, false),
            ("lte", &self.lte, Ordering::Less, true),
        ] {
            let Some(bound) = bound else { continue };
            let Some(bound @ (Scalar::Number(_) | Scalar::String(_))) = Scalar::parse(bound.get())
            else {
                return Err(Error::invalid(field, "must be a number or a string"));
            };
            tests.push(Test::Beyond { bound, side, or_equal });
        }
        // Generated clients send null for every field that they do not use.
        self.eq.take_if(|value| value.get() == "null" && !tests.is_empty());
        if let Some(value) = &self.eq {
            tests.push(one_of("eq", std::slice::from_ref(value))?);
        }
        let Ok([test]) = <[Test; 1]>::try_from(tests) else {
            return Err(Error::InvalidInput(Problem::new(
                "needs exactly one of eq, in, gt, gte, lt, lte and exists",
            )));
        };
        Ok(Condition { path: self.path.clone(), test })
    }
}

fn check_path(path: &str) -> Result<()> {
    name::check("path", path, name::id)?;
    if path.split('.').any(str::is_empty) {
        return Err(Error::invalid("path", "must be keys joined by single dots"));
    }
    if !ENVELOPE_KEYS.iter().any(|key| path.split('.').next() == Some(key)) {
        return Err(Error::invalid(
            "path",
            "must start with a key of the envelope, as in data.documentId",
        ));
    }
    Ok(())
}

fn one_of(field: &str, texts: &[Box<RawValue>]) -> Result<Test> {
    limits::LIST_ENTRIES.check(field, texts.len())?;
    if texts.is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    let values: Option<Vec<Scalar>> = texts.iter().map(|text| Scalar::parse(text.get())).collect();
    let mut values = values.ok_or_else(|| {
        Error::invalid(
            field,
            "compares strings, numbers, booleans and null, and not arrays or objects",
        )
    })?;
    values.sort_unstable();
    values.dedup();
    Ok(Test::OneOf(values))
}

impl Test {
    /// `found` is the JSON text of the event's value, if it has one.
    fn passes(&self, found: Option<&str>) -> bool {
        let value = || Scalar::parse(found?);
        match self {
            Self::Exists(is_wanted) => found.is_some() == *is_wanted,
            Self::OneOf(values) => {
                value().is_some_and(|value| values.binary_search(&value).is_ok())
            }
            Self::Beyond { bound, side, or_equal } => value()
                .filter(|value| value.has_type_of(bound))
                .is_some_and(|value| value.cmp(bound) == *side || (*or_equal && value == *bound)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::{EventId, Route};

    #[test]
    fn a_value_that_is_missing_or_of_another_type_fails_every_test_but_exists_false() {
        let envelope =
            r#"{"requestId":null,"data":{"n":5.0,"s":"\u0062","list":[1],"big":9007199254740993}}"#;
        let event = Event::new(EventId::MIN, Route::example(None, None), envelope.into());
        for (path, test, expected) in [
            ("data.n", r#""eq":5"#, true),
            ("data.n", r#""eq":"5""#, false),
            ("data.n", r#""in":["5",0.5e1]"#, true),
            ("data.n", r#""gt":5"#, false),
            ("data.n", r#""gte":5,"eq":null,"lt":null"#, true),
            ("data.n", r#""lt":"9""#, false),
            ("data.big", r#""eq":9007199254740992"#, false),
            ("data.big", r#""gt":9007199254740992"#, true),
            ("data.s", r#""eq":"b""#, true),
            ("data.s", r#""lte":"b""#, true),
            ("data.s", r#""gt":1"#, false),
            ("data.list", r#""eq":1"#, false),
            ("data.list", r#""exists":true"#, true),
            ("data.list.0", r#""exists":true"#, false),
            ("requestId", r#""eq":null"#, true),
            ("requestId", r#""exists":true"#, true),
            ("data.none", r#""eq":null"#, false),
            ("data.none", r#""lt":1"#, false),
            ("data.none", r#""exists":false"#, true),
        ] {
            let conditions =
                Conditions::parse(&format!(r#"[{{"path":"{path}",{test}}}]"#)).unwrap();
            assert_eq!(conditions.hold_for(&event), expected, "{path} {test}");
            assert_eq!(Conditions::parse(conditions.text().unwrap()).unwrap(), conditions);
        }
    }

    #[test]
    fn a_bad_condition_is_refused_by_its_field() {
        for (condition, start) in [
            (r#"{"path":"level"}"#, "where[0]: needs exactly one"),
            (r#"{"path":"level","gt":1,"lt":2}"#, "where[0]: needs exactly one"),
            (
                r#"{"path":"documentId","eq":1}"#,
                "where[0].path: must start with a key of the envelope",
            ),
            (r#"{"path":"data..a","eq":1}"#, "where[0].path: must be keys"),
            (r#"{"path":"data","eq":{}}"#, "where[0].eq: compares strings"),
            (r#"{"path":"data.a","in":[]}"#, "where[0].in: must not be empty"),
            (r#"{"path":"data.a","gt":true}"#, "where[0].gt: must be a number or a string"),
            (
                r#"{"path":"data.a","equals":1}"#,
                "where: must be a JSON array of conditions (unknown field `equals`",
            ),
        ] {
            let message = Conditions::parse(&format!("[{condition}]")).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
