//! Measures a schema with its references expanded, and refuses one whose checks could take without end.

use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::event::json;
use crate::infra::error::{Error, Result};
use crate::limits;

const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

/// Keywords whose value is a schema or a list of schemas.
const APPLICATORS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords whose value is an object of schemas.
const MAPS: [&str; 4] = ["dependencies", "dependentSchemas", "patternProperties", "properties"];
/// Keywords whose work grows with the number of values that they hold.
const LISTS: [&str; 4] = ["const", "dependentRequired", "enum", "required"];

#[derive(Default, Clone, Copy)]
pub(super) struct Size {
    /// Subschemas, and the values that they list.
    pub parts: usize,
    /// Those of the parts that lie inside an `anyOf` or a `oneOf`.
    pub parts_in_alternatives: usize,
    pub patterns: usize,
}

struct Walk<'a> {
    document: &'a Value,
    size: Size,
    /// The subschemas from the root to the current one.
    open: Vec<&'a Map<String, Value>>,
}

pub(super) fn parse(text: &RawValue) -> Result<Value> {
    serde_json::from_str(text.get()).map_err(|cause| invalid(json::error_cause(&cause)))
}

pub(super) fn measure(document: &Value) -> Result<Size> {
    let mut walk = Walk { document, size: Size::default(), open: Vec::new() };
    walk.visit(document)?;
    Ok(walk.size)
}

/// The part of `document` that a `$ref` points to.
pub(super) fn resolve<'a>(document: &'a Value, reference: &Value) -> Result<&'a Value> {
    let pointer = reference.as_str().and_then(|text| text.strip_prefix('#'));
    let target = pointer
        .and_then(|pointer| document.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
    target.ok_or_else(|| invalid(format!("$ref must point to a part of this schema, like \"#/$defs/name\", and {reference} does not")))
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value) -> Result<()> {
        self.count_parts(1)?;
        let Value::Object(keywords) = schema else { return Ok(()) };
        if self.open.iter().any(|open| std::ptr::eq(*open, keywords)) {
            return Err(invalid("a $ref must not lead back to itself"));
        }
        self.open.push(keywords);
        self.check_nesting()?;
        for (keyword, value) in keywords {
            self.visit_keyword(keyword, value)?;
        }
        self.open.pop();
        Ok(())
    }

    fn visit_keyword(&mut self, keyword: &str, value: &'a Value) -> Result<()> {
        match (keyword, value) {
            ("pattern", _) => self.size.patterns += 1,
            ("patternProperties", Value::Object(patterns)) => self.size.patterns += patterns.len(),
            _ => {}
        }
        limits::SCHEMA_PATTERNS.check("schema", self.size.patterns)?;
        match (keyword, value) {
            ("$ref", _) => self.visit(resolve(self.document, value)?),
            ("$schema", _)
                if value.as_str().map(|uri| uri.trim_end_matches('#')) != Some(DIALECT) =>
            {
                Err(invalid(format!("$schema must be {DIALECT}, or be left out")))
            }
            ("$id", _) if self.open.len() > 1 => Err(invalid("$id may stand only at the root")),
            ("$dynamicRef" | "$recursiveRef", _) => {
                Err(invalid(format!("{keyword} is not supported")))
            }
            (_, Value::Array(schemas)) if APPLICATORS.contains(&keyword) => {
                schemas.iter().try_for_each(|schema| self.visit(schema))
            }
            _ if APPLICATORS.contains(&keyword) => self.visit(value),
            (_, Value::Object(schemas)) if MAPS.contains(&keyword) => {
                schemas.values().try_for_each(|schema| self.visit(schema))
            }
            _ if LISTS.contains(&keyword) => {
                self.count_parts(json::most_values(&value.to_string()))
            }
            _ => Ok(()),
        }
    }

    fn count_parts(&mut self, parts: usize) -> Result<()> {
        self.size.parts += parts;
        if self.open.iter().any(|it| it.contains_key("anyOf") || it.contains_key("oneOf")) {
            self.size.parts_in_alternatives += parts;
        }
        limits::SCHEMA_PARTS.check("schema", self.size.parts)
    }

    fn check_nesting(&self) -> Result<()> {
        limits::SCHEMA_DEPTH.check("schema", self.open.len())?;
        let with_unevaluated = self.open.iter().filter(|keywords| {
            keywords.contains_key("unevaluatedProperties")
                || keywords.contains_key("unevaluatedItems")
        });
        limits::SCHEMA_UNEVALUATED.check("schema", with_unevaluated.count())
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::invalid("schema", cause)
}
