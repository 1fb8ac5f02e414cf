//! The fields that an operation selects, once its variables are known.
//!
//! This is the specification's CollectFields: fragments are spread, `@skip` and `@include` are applied,
//! and fields with the same response key become one.

use apollo_compiler::ast::Type;
use apollo_compiler::collections::IndexMap;
use apollo_compiler::executable::{Field, Selection, SelectionSet};
use apollo_compiler::parser::SourceSpan;
use apollo_compiler::{ExecutableDocument, Name, Node, name};
use async_graphql::{PathSegment, Value};

use super::values::Variables;
use crate::infra::error::Result;

pub(super) struct SelectedField {
    /// Its alias, or else its name.
    pub key: Name,
    pub name: Name,
    pub location: Option<SourceSpan>,
    pub is_nullable: bool,
    /// An argument whose variable was left out is not here, so it takes its default.
    pub arguments: Vec<(Name, Value)>,
    /// `None` for a scalar or an enum.
    pub fields: Option<Vec<SelectedField>>,
}

impl SelectedField {
    /// The field among `fields` that a response path leads to.
    pub fn at_path<'a>(mut fields: &'a [Self], path: &[PathSegment]) -> Option<&'a Self> {
        let mut found = None;
        for segment in path {
            if let PathSegment::Field(key) = segment {
                let field = fields.iter().find(|field| field.key == key.as_str())?;
                fields = field.fields.as_deref().unwrap_or_default();
                found = Some(field);
            }
        }
        found
    }
}

pub(super) struct Selector<'a> {
    pub document: &'a ExecutableDocument,
    pub variables: &'a Variables<'a>,
}

type FieldsByKey<'a> = IndexMap<&'a Name, Vec<&'a Node<Field>>>;

impl<'a> Selector<'a> {
    /// Returns the fields of all of these selection sets, merged by response key.
    pub fn select(&self, sets: &[&'a SelectionSet]) -> Result<Vec<SelectedField>> {
        let mut by_key = FieldsByKey::default();
        for set in sets {
            self.collect(set, &mut by_key)?;
        }
        by_key.values().map(|fields| self.merge(fields)).collect()
    }

    /// The schema has no interface and no union, so in a valid document every fragment applies.
    fn collect(&self, set: &'a SelectionSet, by_key: &mut FieldsByKey<'a>) -> Result<()> {
        for selection in &set.selections {
            if self.condition(selection, "skip")? == Some(true)
                || self.condition(selection, "include")? == Some(false)
            {
                continue;
            }
            match selection {
                Selection::Field(field) => {
                    by_key.entry(field.response_key()).or_default().push(field)
                }
                Selection::InlineFragment(inline) => self.collect(&inline.selection_set, by_key)?,
                Selection::FragmentSpread(spread) => {
                    let fragment = &self.document.fragments[&spread.fragment_name];
                    self.collect(&fragment.selection_set, by_key)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the value of the directive's `if` argument, or `None` if the selection lacks the directive.
    fn condition(&self, selection: &Selection, directive: &str) -> Result<Option<bool>> {
        let directive = selection.directives().get(directive);
        let Some(argument) = directive.and_then(|found| found.specified_argument_by_name("if"))
        else {
            return Ok(None);
        };
        let value = self.variables.resolve(argument, &Type::NonNullNamed(name!("Boolean")))?;
        Ok(Some(value == Some(Value::Boolean(true))))
    }

    /// Merges the fields that share a response key. Validation has shown that they have the same name and
    /// arguments.
    fn merge(&self, fields: &[&'a Node<Field>]) -> Result<SelectedField> {
        let first = fields[0];
        let mut arguments = Vec::new();
        for argument in &first.arguments {
            let definition =
                first.definition.argument_by_name(&argument.name).expect("it was validated");
            if let Some(value) = self.variables.resolve(&argument.value, &definition.ty)? {
                arguments.push((argument.name.clone(), value));
            }
        }
        let sets = Vec::from_iter(fields.iter().map(|field| &field.selection_set));
        Ok(SelectedField {
            key: first.response_key().clone(),
            name: first.name.clone(),
            location: first.location(),
            is_nullable: !first.ty().is_non_null(),
            arguments,
            fields: if first.selection_set.is_empty() { None } else { Some(self.select(&sets)?) },
        })
    }
}
