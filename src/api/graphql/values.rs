//! Turning variables and literals into the values that resolvers get.

use std::cell::Cell;
use std::collections::HashMap;

use apollo_compiler::ast::{Type, Value as Literal};
use apollo_compiler::executable::Operation;
use apollo_compiler::{Name, Schema};
use async_graphql::Value;
use async_graphql::indexmap::IndexMap;

use super::coercion::{Coercion, JSON};
use super::params::RawVariables;
use crate::event::json;
use crate::infra::error::{Error, Result};
use crate::limits;

/// An operation's variables, checked against their types. One that was left out has no entry.
pub(super) struct Variables<'a> {
    schema: &'a Schema,
    values: HashMap<&'a Name, Variable>,
    bytes_used: Cell<usize>,
    values_used: Cell<usize>,
}

struct Variable {
    value: Value,
    /// The length of its text.
    bytes: usize,
    /// How many values it holds, counting itself.
    count: usize,
}

impl<'a> Variables<'a> {
    pub fn coerce(
        schema: &'a Schema,
        operation: &'a Operation,
        given: &RawVariables,
    ) -> Result<Self> {
        let mut variables =
            Self { schema, values: HashMap::new(), bytes_used: 0.into(), values_used: 0.into() };
        let mut coercion = Coercion { schema, count: 0 };
        for definition in &operation.variables {
            let name = &definition.name;
            let ty = &*definition.ty;
            let variable = match (given.get(name.as_str()), &definition.default_value) {
                (Some(text), _) => {
                    let count_before = coercion.count;
                    let value = coercion.value(ty, text);
                    limits::VARIABLE_VALUES.check("variables", coercion.count)?;
                    let value = value.map_err(|mismatch| {
                        Error::invalid(&format!("${name}{}", mismatch.path), mismatch.cause)
                    })?;
                    Variable {
                        value,
                        bytes: text.get().len(),
                        count: coercion.count - count_before,
                    }
                }
                (None, Some(default)) => Variable {
                    value: variables.resolve(default, ty)?.unwrap_or_default(),
                    bytes: default.location().map_or(0, |span| span.node_len()),
                    count: json::most_values(&default.to_string()),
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
        self.values_used.set(self.values_used.get() + variable.count);
        limits::VARIABLE_BYTES.check("variables", self.bytes_used.get())?;
        limits::VARIABLE_VALUES.check("variables", self.values_used.get())?;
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
