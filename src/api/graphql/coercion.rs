//! Reading a variable's JSON text as a value of its type.
//!
//! apollo-compiler can coerce variables, but only from a parsed JSON tree, which has already respelled
//! numbers and escapes. Here a value of the scalar `JSON` stays text, so a payload keeps its bytes. It
//! travels through the executor as [`Value::Binary`].

use apollo_compiler::Schema;
use apollo_compiler::ast::Type;
use apollo_compiler::schema::{ExtendedType, InputObjectType};
use async_graphql::Value;
use async_graphql::indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::event::limited_json::Object;
use crate::limits;

pub(super) const JSON: &str = "JSON";

/// What is wrong with a part of a variable.
pub(super) struct Mismatch {
    /// From the variable to that part, such as `[2].groupId`.
    pub path: String,
    pub cause: String,
}

impl Mismatch {
    fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into() }
    }

    fn inside(self, step: impl std::fmt::Display) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }
}

pub(super) struct Coercion<'a> {
    pub schema: &'a Schema,
    /// How many values it has come to. It stops with an error once this is past the limit.
    pub count: usize,
}

impl Coercion<'_> {
    pub fn value(&mut self, ty: &Type, text: &RawValue) -> Result<Value, Mismatch> {
        self.count_values(1)?;
        self.counted_value(ty, text)
    }

    fn count_values(&mut self, count: usize) -> Result<(), Mismatch> {
        self.count += count;
        if self.count > limits::VARIABLE_VALUES.max {
            Err(Mismatch::new("is too large"))
        } else {
            Ok(())
        }
    }

    fn counted_value(&mut self, ty: &Type, text: &RawValue) -> Result<Value, Mismatch> {
        let wrong_type = || Mismatch::new(format!("must be of the type {ty}"));
        if text.get() == "null" {
            return if ty.is_non_null() {
                Err(Mismatch::new("must not be null"))
            } else {
                Ok(Value::Null)
            };
        }
        if ty.is_list() {
            return self.list(ty.item_type(), text);
        }
        match &self.schema.types[ty.inner_named_type()] {
            ExtendedType::InputObject(definition) => {
                self.object(definition, serde_json::from_str(text.get()).map_err(|_| wrong_type())?)
            }
            ExtendedType::Enum(definition) => {
                let name: String = serde_json::from_str(text.get()).map_err(|_| wrong_type())?;
                let is_known = definition.values.contains_key(name.as_str());
                is_known.then(|| Value::Enum(async_graphql::Name::new(name))).ok_or_else(wrong_type)
            }
            _ => coerce_scalar(ty.inner_named_type(), text.get()).ok_or_else(wrong_type),
        }
    }

    /// One value stands for a list of it.
    fn list(&mut self, item_type: &Type, text: &RawValue) -> Result<Value, Mismatch> {
        // The items are counted first, which allocates nothing.
        let counted = serde_json::from_str::<Vec<IgnoredAny>>(text.get());
        self.count_values(counted.map_or(1, |items| items.len()))?;

        let items: Vec<&RawValue> = serde_json::from_str(text.get()).unwrap_or_else(|_| vec![text]);
        let mut list = Vec::with_capacity(items.len());
        for (index, item) in items.into_iter().enumerate() {
            let value = self.counted_value(item_type, item);
            list.push(value.map_err(|mismatch| mismatch.inside(format_args!("[{index}]")))?);
        }
        Ok(Value::List(list))
    }

    fn object(
        &mut self,
        definition: &InputObjectType,
        Object(given): Object,
    ) -> Result<Value, Mismatch> {
        if let Some(unknown) =
            given.keys().find(|name| !definition.fields.contains_key(name.as_str()))
        {
            return Err(Mismatch::new(format!(
                "{} has no field \"{unknown:.100}\"",
                definition.name
            )));
        }
        let mut object = IndexMap::with_capacity(given.len());
        for (name, field) in &definition.fields {
            let value = match given.get(name.as_str()) {
                Some(text) => self.value(&field.ty, text),
                None if field.is_required() => Err(Mismatch::new("is required")),
                None => continue,
            };
            let value = value.map_err(|mismatch| mismatch.inside(format_args!(".{name}")))?;
            object.insert(async_graphql::Name::new(name), value);
        }
        Ok(Value::Object(object))
    }
}

fn coerce_scalar(type_name: &str, text: &str) -> Option<Value> {
    let string = || serde_json::from_str::<String>(text).ok().map(Value::String);
    let number = || serde_json::from_str::<f64>(text).ok();
    // JSON does not tell `5` from `5.0`.
    let integer = || number().filter(|number| number.fract() == 0.0);
    match type_name {
        JSON => Some(Value::Binary(text.to_owned().into())),
        "Boolean" => serde_json::from_str::<bool>(text).ok().map(Value::Boolean),
        "Float" => number().map(Value::from),
        "Int" => i32::try_from(integer()? as i64).ok().map(Value::from),
        "ID" => string().or_else(|| Some(integer()?.to_string().into())),
        _ => string(),
    }
}
