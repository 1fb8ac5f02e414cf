//! Finds a value in an envelope by its keys. The envelope is read once, however many values are looked up.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use super::json;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Where each member of each object is, except for the objects inside arrays.
#[derive(Debug)]
pub(super) struct KeyIndex(Box<[Member]>);

/// The index is sorted by these fields, in this order. All but the hash are offsets in the text.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    object_start: u32,
    key_hash: u32,
    key_start: u32,
    value_end: u32,
}

/// An object whose closing brace has not been reached.
struct OpenObject {
    start: usize,
    /// Where its current member's key starts.
    key_start: usize,
}

impl KeyIndex {
    /// `text` must be a compact JSON object.
    pub fn new(text: &str) -> Self {
        let mut members = Vec::new();
        let mut open = Vec::new();
        let mut array_depth = 0;
        for (at, byte) in json::outside_strings(text) {
            match byte {
                b'[' => array_depth += 1,
                b']' => array_depth -= 1,
                _ if array_depth > 0 => {}
                b'{' => open.push(OpenObject { start: at, key_start: at + 1 }),
                b',' | b'}' => {
                    let Some(object) = open.last_mut() else { break };
                    if object.key_start < at {
                        members.push(Member {
                            object_start: object.start as u32,
                            key_hash: hash(&json::unquote(key_at(text, object.key_start))),
                            key_start: object.key_start as u32,
                            value_end: at as u32,
                        });
                    }
                    object.key_start = at + 1;
                    open.pop_if(|_| byte == b'}');
                }
                _ => {}
            }
        }
        members.sort_unstable();
        Self(members.into())
    }

    /// The JSON text at `path`, whose keys are joined by dots. Of two equal keys the last one counts, as it
    /// does in JavaScript.
    pub fn find<'a>(&self, text: &'a str, path: &str) -> Option<&'a str> {
        let mut value = 0..text.len();
        for key in path.split('.') {
            let wanted = (value.start as u32, hash(key));
            let sort_key = |member: &Member| (member.object_start, member.key_hash);
            let end = self.0.partition_point(|member| sort_key(member) <= wanted);
            let mut candidates =
                self.0[..end].iter().rev().take_while(|member| sort_key(member) == wanted);
            value = candidates.find_map(|member| {
                let quoted = key_at(text, member.key_start as usize);
                let value_start = member.key_start as usize + quoted.len() + ":".len();
                (json::unquote(quoted) == key).then_some(value_start..member.value_end as usize)
            })?;
        }
        text.get(value)
    }
}

/// The key that starts here, with its quotes.
fn key_at(text: &str, start: usize) -> &str {
    text.get(start..json::end_of_string(text.as_bytes(), start + 1)).unwrap_or_default()
}

fn hash(key: &str) -> u32 {
    HASHER.hash_one(key) as u32
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const KEYS: [&str; 4] = ["a", "b", "é", "\"},"];

    /// Keys are repeated, and some are written with escapes.
    fn random_value(rng: &mut fastrand::Rng, depth: u32) -> String {
        match rng.u8(..if depth == 0 { 1 } else { 5 }) {
            0 => rng.choice(["1", "null", r#""{\"a\":[,""#, "{}", "[]"]).unwrap().into(),
            1 => format!("[{},{}]", random_value(rng, depth - 1), random_value(rng, depth - 1)),
            _ => random_object(rng, depth - 1),
        }
    }

    fn random_object(rng: &mut fastrand::Rng, depth: u32) -> String {
        let members = Vec::from_iter((0..rng.u8(..5)).map(|_| {
            let key = rng.choice(["a", r"\u0061", "b", "é", r"\u00e9", r#"\"},"#]).unwrap();
            format!(r#""{key}":{}"#, random_value(rng, depth))
        }));
        format!("{{{}}}", members.join(","))
    }

    #[test]
    fn it_finds_what_a_parsed_tree_holds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut found_count = 0;
        for _ in 0..2000 {
            let text = random_object(&mut rng, 3);
            let tree: Value = serde_json::from_str(&text).unwrap();
            let index = KeyIndex::new(&text);
            for _ in 0..10 {
                let keys = Vec::from_iter((0..rng.u8(1..4)).map(|_| rng.choice(KEYS).unwrap()));
                let expected = keys.iter().try_fold(&tree, |value, key| value.get(key));
                let found = index.find(&text, &keys.join("."));
                let found = found.map(|text| serde_json::from_str::<Value>(text).unwrap());
                assert_eq!(found.as_ref(), expected, "{keys:?} in {text}");
                found_count += usize::from(found.is_some());
            }
        }
        assert!(found_count > 2000);
    }
}
