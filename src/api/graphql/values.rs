//! Input coercion: turning variables and literals into the values that resolvers get.
//!
//! apollo-compiler can coerce variables, but only from a parsed JSON tree, which has already respelled
//! numbers and escapes. Here a value of the scalar `JSON` stays text, so a payload keeps its bytes. It
//! travels through the executor as [`Value::Binary`].

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use apollo_compiler::ast::{Type, Value as Literal};
use apollo_compiler::executable::Operation;
use apollo_compiler::schema::{ExtendedType, InputObjectType};
use apollo_compiler::{Name, Schema};
use async_graphql::Value;
use async_graphql::indexmap::IndexMap;
use serde_json::value::RawValue;

use super::params::RawVariables;
use crate::event::json;
use crate::infra::error::{Error, Result};

/// Each use of a variable copies it, so this bounds the variables' sizes times their uses.
const MAX_VARIABLE_BYTES: usize = 16 << 20;
const JSON: &str = "JSON";

/// An operation's variables, checked against their types. One that was left out has no entry.
pub(super) struct Variables<'a> {
    schema: &'a Schema,
    values: HashMap<&'a Name, Variable>,
    bytes_used: Cell<usize>,
}

struct Variable {
    value: Value,
    /// The length of its text.
    bytes: usize,
}

/// What is wrong with a part of a variable.
struct Mismatch {
    /// From the variable to that part, such as `[2].groupId`.
    path: String,
    cause: String,
}

impl Mismatch {
    fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into() }
    }

    fn inside(self, step: impl std::fmt::Display) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }
}

impl<'a> Variables<'a> {
    pub fn coerce(
        schema: &'a Schema,
        operation: &'a Operation,
        given: &RawVariables,
    ) -> Result<Self> {
        let mut variables = Self { schema, values: HashMap::new(), bytes_used: Cell::new(0) };
        for definition in &operation.variables {
            let name = &definition.name;
            let ty = &*definition.ty;
            let variable = match (given.get(name.as_str()), &definition.default_value) {
                (Some(text), _) => {
                    let value = coerce_json(schema, ty, text).map_err(|mismatch| {
                        Error::invalid(&format!("${name}{}", mismatch.path), mismatch.cause)
                    })?;
                    Variable { value, bytes: text.get().len() }
                }
                (None, Some(default)) => Variable {
                    value: variables.resolve(default, ty)?.unwrap_or_default(),
                    bytes: default.location().map_or(0, |span| span.node_len()),
                },
                (None, None) if ty.is_non_null() => {
                    return Err(Error::invalid(&format!("${name}"), format!("{ty} needs a value")));
                }
                (None, None) => continue,
            };
            variables.values.insert(name, variable);
        }
        Ok(variables)
    }

    /// The value of a valid literal in a place of type `ty`. `None` for a variable that was left out.
    pub fn resolve(&self, literal: &Literal, ty: &Type) -> Result<Option<Value>> {
        let type_name = ty.inner_named_type();
        let value = match literal {
            Literal::Variable(name) => match self.value_of(name)? {
                // Validation lets a nullable variable stand here if it has a default.
                Some(Value::Null) if ty.is_non_null() => {
                    return Err(Error::invalid(&format!("${name}"), "must not be null"));
                }
                value => return Ok(value.cloned()),
            },
            Literal::Null => Value::Null,
            Literal::List(items) if ty.is_list() => {
                let item = |item| Ok(self.resolve(item, ty.item_type())?.unwrap_or_default());
                Value::List(items.iter().map(|it| item(it)).collect::<Result<_>>()?)
            }
            // One value stands for a list of it.
            one if ty.is_list() => Value::List(Vec::from_iter(self.resolve(one, ty.item_type())?)),
            _ if type_name == JSON => {
                let mut text = Vec::new();
                self.write_literal(literal, &mut text)?;
                Value::Binary(text.into())
            }
            Literal::Object(fields) => {
                let definition = self.schema.get_input_object(type_name).expect("it was validated");
                let mut object = IndexMap::new();
                for (name, field) in fields {
                    if let Some(value) = self.resolve(field, &definition.fields[name].ty)? {
                        object.insert(async_graphql::Name::new(name), value);
                    }
                }
                Value::Object(object)
            }
            Literal::Int(digits) if type_name == "ID" => digits.as_str().into(),
            Literal::Int(_) | Literal::Float(_) if type_name == "Float" => {
                literal.to_f64().map_or(Value::Null, Value::from)
            }
            Literal::Int(_) | Literal::Float(_) => {
                literal.to_i32().map_or(Value::Null, Value::from)
            }
            Literal::String(text) => text.as_str().into(),
            Literal::Boolean(truth) => (*truth).into(),
            Literal::Enum(name) => Value::Enum(async_graphql::Name::new(name)),
            Literal::List(_) => unreachable!("only a list type or JSON takes a list"),
        };
        Ok(Some(value))
    }

    /// Counts one use of a variable.
    fn value_of(&self, name: &Name) -> Result<Option<&Value>> {
        let Some(variable) = self.values.get(name) else { return Ok(None) };
        self.bytes_used.set(self.bytes_used.get() + variable.bytes);
        if self.bytes_used.get() > MAX_VARIABLE_BYTES {
            let cause = "come to over 16 MiB, counting every use of each";
            return Err(Error::too_large("variables", cause));
        }
        Ok(Some(&variable.value))
    }

    /// Appends a literal as JSON text. A GraphQL number is a JSON number too, so it is copied as written.
    fn write_literal(&self, literal: &Literal, out: &mut Vec<u8>) -> Result<()> {
        match literal {
            Literal::Variable(name) => {
                write_value(self.value_of(name)?.unwrap_or(&Value::Null), out)
            }
            Literal::Null => out.extend(b"null"),
            Literal::Boolean(truth) => out.extend(truth.to_string().bytes()),
            Literal::Int(number) => out.extend(number.as_str().bytes()),
            Literal::Float(number) => out.extend(number.as_str().bytes()),
            Literal::String(text) => json::quote(out, text),
            Literal::Enum(name) => json::quote(out, name),
            Literal::List(items) => {
                out.push(b'[');
                for item in items {
                    self.write_literal(item, out)?;
                    out.push(b',');
                }
                json::close(out, b']');
            }
            Literal::Object(fields) => {
                out.push(b'{');
                for (name, field) in fields {
                    if field.as_variable().is_some_and(|name| !self.values.contains_key(name)) {
                        continue;
                    }
                    json::quote(out, name);
                    out.push(b':');
                    self.write_literal(field, out)?;
                    out.push(b',');
                }
                json::close(out, b'}');
            }
        }
        Ok(())
    }
}

/// Appends a variable's value as JSON text.
fn write_value(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Binary(text) => out.extend_from_slice(text),
        Value::List(items) => {
            out.push(b'[');
            for item in items {
                write_value(item, out);
                out.push(b',');
            }
            json::close(out, b']');
        }
        Value::Object(fields) => {
            out.push(b'{');
            for (name, field) in fields {
                json::quote(out, name);
                out.push(b':');
                write_value(field, out);
                out.push(b',');
            }
            json::close(out, b'}');
        }
        scalar => serde_json::to_writer(out, scalar).expect("a scalar always serializes"),
    }
}

/// Reads a variable's JSON text as a value of type `ty`.
fn coerce_json(schema: &Schema, ty: &Type, text: &RawValue) -> Result<Value, Mismatch> {
    let wrong_type = || Mismatch::new(format!("must be of the type {ty}"));
    if text.get() == "null" {
        return if ty.is_non_null() {
            Err(Mismatch::new("must not be null"))
        } else {
            Ok(Value::Null)
        };
    }
    if ty.is_list() {
        // One value stands for a list of it.
        let items: Vec<&RawValue> = serde_json::from_str(text.get()).unwrap_or_else(|_| vec![text]);
        let mut list = Vec::with_capacity(items.len());
        for (index, item) in items.into_iter().enumerate() {
            let value = coerce_json(schema, ty.item_type(), item);
            list.push(value.map_err(|mismatch| mismatch.inside(format_args!("[{index}]")))?);
        }
        return Ok(Value::List(list));
    }
    match &schema.types[ty.inner_named_type()] {
        ExtendedType::InputObject(definition) => {
            let fields = serde_json::from_str(text.get()).map_err(|_| wrong_type())?;
            coerce_object(schema, definition, fields)
        }
        ExtendedType::Enum(definition) => {
            let name: String = serde_json::from_str(text.get()).map_err(|_| wrong_type())?;
            let is_known = definition.values.contains_key(name.as_str());
            is_known.then(|| Value::Enum(async_graphql::Name::new(name))).ok_or_else(wrong_type)
        }
        _ => coerce_scalar(ty.inner_named_type(), text.get()).ok_or_else(wrong_type),
    }
}

fn coerce_object(
    schema: &Schema,
    definition: &InputObjectType,
    given: BTreeMap<String, &RawValue>,
) -> Result<Value, Mismatch> {
    if let Some(unknown) = given.keys().find(|name| !definition.fields.contains_key(name.as_str()))
    {
        return Err(Mismatch::new(format!("{} has no field \"{unknown:.100}\"", definition.name)));
    }
    let mut object = IndexMap::new();
    for (name, field) in &definition.fields {
        let value = match given.get(name.as_str()) {
            Some(text) => coerce_json(schema, &field.ty, text),
            None if field.is_required() => Err(Mismatch::new("is required")),
            None => continue,
        };
        let value = value.map_err(|mismatch| mismatch.inside(format_args!(".{name}")))?;
        object.insert(async_graphql::Name::new(name), value);
    }
    Ok(Value::Object(object))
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
