//! The types that a schema describes, without its other rules such as `minimum` or `pattern`.
//!
//! Both the check for breaking changes and `feedgate types` work on this.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::size::resolve;
use crate::infra::error::Result;
use crate::limits;

#[derive(Debug, Clone)]
pub enum Shape {
    Any,
    /// With no alternative, no value fits.
    OneOf(Rc<[Alternative]>),
}

#[derive(Debug, Clone)]
pub enum Alternative {
    /// Any null, boolean, integer, number or string.
    Scalar(Kind),
    /// Exactly this value.
    Literal(Value),
    /// It holds the shape of the items.
    Array(Shape),
    Object(Rc<Object>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    Null,
}

#[derive(Debug)]
pub struct Object {
    pub fields: BTreeMap<String, Field>,
    /// The shape of the members that `fields` does not name.
    pub others: Shape,
}

#[derive(Debug, Clone)]
pub struct Field {
    pub shape: Shape,
    pub is_required: bool,
    pub description: Option<Rc<str>>,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::String,
        Self::Integer,
        Self::Number,
        Self::Boolean,
        Self::Array,
        Self::Object,
        Self::Null,
    ];

    /// As JSON Schema's `type` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
            Self::Null => "null",
        }
    }

    fn includes(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Number, Self::Integer)
    }
}

impl Alternative {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Scalar(kind) => *kind,
            Self::Array(_) | Self::Literal(Value::Array(_)) => Kind::Array,
            Self::Object(_) | Self::Literal(Value::Object(_)) => Kind::Object,
            Self::Literal(Value::Null) => Kind::Null,
            Self::Literal(Value::Bool(_)) => Kind::Boolean,
            Self::Literal(Value::String(_)) => Kind::String,
            Self::Literal(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => {
                Kind::Integer
            }
            Self::Literal(_) => Kind::Number,
        }
    }
}

impl Shape {
    /// The shape of an event's `data`, which is always an object. `document` must have been measured.
    pub(super) fn of_data(document: &Value) -> Result<Self> {
        let mut builder = Builder { document, combinations: 0 };
        let described = builder.build(document)?;
        let any_object = Object { fields: BTreeMap::new(), others: Self::Any };
        builder.intersect(&described, &Self::OneOf([Alternative::Object(any_object.into())].into()))
    }

    pub fn is_impossible(&self) -> bool {
        matches!(self, Self::OneOf(alternatives) if alternatives.is_empty())
    }
}

struct Builder<'a> {
    document: &'a Value,
    /// Each `allOf` multiplies the alternatives of its parts, so they are counted.
    combinations: usize,
}

impl Builder<'_> {
    fn build(&mut self, schema: &Value) -> Result<Shape> {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(false) => return Ok(Shape::OneOf([].into())),
            _ => return Ok(Shape::Any),
        };
        let mut parts = vec![self.of_types(keywords)?];
        if let Some(value) = keywords.get("const") {
            parts.push(Shape::OneOf([Alternative::Literal(value.clone())].into()));
        }
        if let Some(Value::Array(values)) = keywords.get("enum") {
            parts.push(Shape::OneOf(values.iter().cloned().map(Alternative::Literal).collect()));
        }
        if let Some(reference) = keywords.get("$ref") {
            parts.push(self.build(resolve(self.document, reference)?)?);
        }
        for schema in list(keywords, "allOf") {
            parts.push(self.build(schema)?);
        }
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|it| keywords.contains_key(*it)) {
            parts.push(self.union_of(list(keywords, keyword).iter())?);
        }
        parts.iter().try_fold(Shape::Any, |shape, part| self.intersect(&shape, part))
    }

    /// A schema with no `type` that describes members or items is taken to mean an object or an array.
    fn of_types(&mut self, keywords: &Map<String, Value>) -> Result<Shape> {
        let has_any = |names: &[&str]| names.iter().any(|name| keywords.contains_key(*name));
        let is_listed = |kind: &Kind| match (keywords.get("type"), kind) {
            (Some(Value::Array(names)), _) => names.iter().any(|name| name == kind.name()),
            (Some(name), _) => name == kind.name(),
            (None, Kind::Object) => has_any(&["properties", "required", "additionalProperties"]),
            (None, Kind::Array) => has_any(&["items", "prefixItems"]),
            (None, _) => false,
        };
        let mut alternatives = Vec::new();
        for kind in Kind::ALL.into_iter().filter(is_listed) {
            alternatives.push(match kind {
                Kind::Object => Alternative::Object(self.of_object(keywords)?.into()),
                Kind::Array => {
                    let rest = keywords.get("items").unwrap_or(&Value::Bool(true));
                    Alternative::Array(
                        self.union_of(list(keywords, "prefixItems").iter().chain([rest]))?,
                    )
                }
                scalar => Alternative::Scalar(scalar),
            });
        }
        Ok(if alternatives.is_empty() { Shape::Any } else { Shape::OneOf(alternatives.into()) })
    }

    fn of_object(&mut self, keywords: &Map<String, Value>) -> Result<Object> {
        let mut fields = BTreeMap::new();
        for (name, schema) in members(keywords, "properties") {
            let description = schema["description"].as_str().map(Rc::from);
            fields.insert(
                name.clone(),
                Field { shape: self.build(schema)?, is_required: false, description },
            );
        }
        let additional = keywords.get("additionalProperties").unwrap_or(&Value::Bool(true));
        let by_pattern = members(keywords, "patternProperties").map(|(_, schema)| schema);
        let others = self.union_of(by_pattern.chain([additional]))?;
        for name in list(keywords, "required").iter().filter_map(Value::as_str) {
            let unlisted = Field { shape: others.clone(), is_required: true, description: None };
            fields.entry(name.to_owned()).or_insert(unlisted).is_required = true;
        }
        Ok(Object { fields, others })
    }

    fn union_of<'v>(&mut self, schemas: impl Iterator<Item = &'v Value>) -> Result<Shape> {
        let mut union = Vec::new();
        for schema in schemas {
            match self.build(schema)? {
                Shape::Any => return Ok(Shape::Any),
                Shape::OneOf(alternatives) => union.extend_from_slice(&alternatives),
            }
        }
        Ok(Shape::OneOf(union.into()))
    }

    /// The values that fit both shapes.
    fn intersect(&mut self, left: &Shape, right: &Shape) -> Result<Shape> {
        let (lefts, rights) = match (left, right) {
            (Shape::Any, other) | (other, Shape::Any) => return Ok(other.clone()),
            (Shape::OneOf(lefts), Shape::OneOf(rights)) => (lefts, rights),
        };
        self.count_combinations(lefts.len() * rights.len())?;
        let mut common = Vec::new();
        for left in lefts.iter() {
            for right in rights.iter() {
                common.extend(self.intersect_alternatives(left, right)?);
            }
        }
        Ok(Shape::OneOf(common.into()))
    }

    fn intersect_alternatives(
        &mut self,
        left: &Alternative,
        right: &Alternative,
    ) -> Result<Option<Alternative>> {
        Ok(match (left, right) {
            (Alternative::Literal(one), Alternative::Literal(other)) => {
                (one == other).then(|| left.clone())
            }
            (literal @ Alternative::Literal(_), other)
            | (other, literal @ Alternative::Literal(_)) => {
                other.kind().includes(literal.kind()).then(|| literal.clone())
            }
            (Alternative::Array(one), Alternative::Array(other)) => {
                Some(Alternative::Array(self.intersect(one, other)?))
            }
            (Alternative::Object(one), Alternative::Object(other)) => {
                Some(Alternative::Object(self.intersect_objects(one, other)?.into()))
            }
            _ if left.kind().includes(right.kind()) => Some(right.clone()),
            _ => right.kind().includes(left.kind()).then(|| left.clone()),
        })
    }

    fn intersect_objects(&mut self, left: &Object, right: &Object) -> Result<Object> {
        self.count_combinations(left.fields.len() + right.fields.len())?;
        let mut fields = BTreeMap::new();
        let only_right = right.fields.keys().filter(|name| !left.fields.contains_key(*name));
        for name in left.fields.keys().chain(only_right) {
            let [one, other] = [left, right].map(|object| {
                let unlisted = || Field {
                    shape: object.others.clone(),
                    is_required: false,
                    description: None,
                };
                object.fields.get(name).cloned().unwrap_or_else(unlisted)
            });
            let field = Field {
                shape: self.intersect(&one.shape, &other.shape)?,
                is_required: one.is_required || other.is_required,
                description: one.description.or(other.description),
            };
            fields.insert(name.clone(), field);
        }
        Ok(Object { fields, others: self.intersect(&left.others, &right.others)? })
    }

    fn count_combinations(&mut self, count: usize) -> Result<()> {
        self.combinations += count;
        limits::SCHEMA_COMBINATIONS.check("schema", self.combinations)
    }
}

fn list<'a>(keywords: &'a Map<String, Value>, keyword: &str) -> &'a [Value] {
    keywords.get(keyword).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn members<'a>(
    keywords: &'a Map<String, Value>,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    keywords.get(keyword).and_then(Value::as_object).into_iter().flatten()
}
