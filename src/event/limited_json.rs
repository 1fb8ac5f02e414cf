//! JSON lists and objects that stop growing at their limit while they are parsed.
//!
//! Three bytes of JSON, such as `"",`, take dozens once they are parsed. So a check that came only after
//! parsing would come too late.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::limits;

/// One more than any list may hold, so that the list's own check still refuses a longer one.
const KEPT_ITEMS: usize = limits::LIST_ENTRIES.max + 1;
const _: () =
    assert!(limits::EVENTS_PER_CALL.max < KEPT_ITEMS && limits::TYPES_PER_CALL.max < KEPT_ITEMS);

/// A list of which only the first [`KEPT_ITEMS`] are kept.
pub struct List<T>(pub Vec<T>);

/// For `#[serde(default, deserialize_with)]` on a list that may be left out.
pub fn optional_list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Vec<T>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|List(items)| items))
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<List<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
            if items.len() == KEPT_ITEMS {
                while sequence.next_element::<IgnoredAny>()?.is_some() {}
                break;
            }
        }
        Ok(List(items))
    }
}

/// An object whose values are still JSON text. One with too many fields fails to parse.
#[derive(Default)]
pub struct Object<'a>(pub BTreeMap<String, &'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((name, value)) = map.next_entry()? {
            if fields.len() == limits::OBJECT_FIELDS {
                let limit = limits::OBJECT_FIELDS;
                return Err(A::Error::custom(format!("an object has more than {limit} fields")));
            }
            fields.insert(name, value);
        }
        Ok(Object(fields))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_is_kept_whole_up_to_one_past_its_limit() {
        for (length, kept) in [(0, 0), (1000, 1000), (1001, 1001), (1002, 1001), (50_000, 1001)] {
            let text = json!(Vec::from_iter(0..length)).to_string();
            let List::<usize>(items) = serde_json::from_str(&text).unwrap();
            assert_eq!(items, Vec::from_iter(0..kept));
        }
    }

    #[test]
    fn an_object_with_too_many_fields_is_refused() {
        let text = |fields| json!(BTreeMap::from_iter((0..fields).map(|n| (n, n)))).to_string();
        assert_eq!(serde_json::from_str::<Object>(&text(10_000)).unwrap().0.len(), 10_000);
        assert!(serde_json::from_str::<Object>(&text(10_001)).is_err());
    }
}
