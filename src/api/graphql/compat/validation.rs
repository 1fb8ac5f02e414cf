//! Where apollo-compiler's validation differs from that of graphql-js.

use std::collections::{HashMap, HashSet};

use apollo_compiler::ast::{Argument, InputValueDefinition, Type, Value};
use apollo_compiler::executable::{Operation, Selection, SelectionSet};
use apollo_compiler::parser::SourceSpan;
use apollo_compiler::validation::DiagnosticData;
use apollo_compiler::{ExecutableDocument, Node, Schema};

/// The executor has this field, and GraphiQL may ask for it.
pub const INTROSPECTION_ADDITIONS: &str = "extend type __Type { isOneOf: Boolean }";

pub struct Violation {
    pub message: String,
    pub location: Option<SourceSpan>,
}

/// apollo-compiler refuses a subscription that selects its one field twice, or under `@include`.
pub fn is_too_strict(diagnostic: &DiagnosticData) -> bool {
    matches!(
        diagnostic.unstable_error_name(),
        Some("SubscriptionUsesMultipleFields" | "SubscriptionUsesConditionalSelection")
    )
}

/// apollo-compiler drops a field that does not exist, and then also reports what is missing without it.
pub fn may_follow_from_another_error(diagnostic: &DiagnosticData) -> bool {
    matches!(
        diagnostic.unstable_error_name(),
        Some("MissingSubselection" | "UnusedVariable" | "UnusedFragment")
    )
}

/// Checks the rules that apollo-compiler leaves out, in a document that has passed all its others.
pub fn check_missed_rules(schema: &Schema, document: &ExecutableDocument) -> Result<(), Violation> {
    for operation in document.operations.iter() {
        let keys = operation.root_fields(document).map(|field| field.response_key());
        if operation.is_subscription() && HashSet::<_>::from_iter(keys).len() > 1 {
            let message = "A subscription must select exactly one root field.".into();
            return Err(Violation { message, location: operation.location() });
        }

        check_merged_lists(document, &[&operation.selection_set])?;

        let checker = ValueChecker { schema, document, operation };
        for variable in &operation.variables {
            if let Some(default) = &variable.default_value {
                checker.check(default, Some(Place { ty: &variable.ty, has_default: false }))?;
            }
        }
        checker.check_selections(&operation.selection_set)?;
    }
    Ok(())
}

/// Fields with the same response key must have the same arguments. apollo-compiler compares two lists only
/// as far as the shorter one goes, so it takes `[1]` and `[1, 2]` for the same.
fn check_merged_lists(
    document: &ExecutableDocument,
    sets: &[&SelectionSet],
) -> Result<(), Violation> {
    let mut by_key = HashMap::<_, Vec<_>>::new();
    for field in sets.iter().flat_map(|set| set.root_fields(document)) {
        by_key.entry(field.response_key()).or_default().push(field);
    }
    for (key, fields) in by_key {
        for field in &fields[1..] {
            let differs = |argument: &Node<Argument>| {
                let first = fields[0].specified_argument_by_name(&argument.name);
                first.is_some_and(|first| !have_same_list_lengths(first, &argument.value))
            };
            if field.arguments.iter().any(differs) {
                let message = format!("`{key}` is selected twice with different arguments");
                return Err(Violation { message, location: field.location() });
            }
        }
        check_merged_lists(
            document,
            &Vec::from_iter(fields.iter().map(|field| &field.selection_set)),
        )?;
    }
    Ok(())
}

fn have_same_list_lengths(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| have_same_list_lengths(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            let right = HashMap::<_, _>::from_iter(right.iter().map(|(name, value)| (name, value)));
            left.iter().all(|(name, left)| {
                right.get(name).is_none_or(|right| have_same_list_lengths(left, right))
            })
        }
        _ => true,
    }
}

/// Where a value stands. The parts of a `JSON` object have no such place, and take anything.
#[derive(Clone, Copy)]
struct Place<'a> {
    ty: &'a Type,
    has_default: bool,
}

/// apollo-compiler does not check all that is inside a list or an object. It also lets a variable whose
/// default is null stand in a non-null place.
struct ValueChecker<'a> {
    schema: &'a Schema,
    document: &'a ExecutableDocument,
    operation: &'a Operation,
}

impl ValueChecker<'_> {
    fn check_selections(&self, set: &SelectionSet) -> Result<(), Violation> {
        for selection in &set.selections {
            for directive in selection.directives() {
                let definition = &self.schema.directive_definitions[&directive.name];
                self.check_arguments(&directive.arguments, &definition.arguments)?;
            }
            let inner = match selection {
                Selection::Field(field) => {
                    self.check_arguments(&field.arguments, &field.definition.arguments)?;
                    &field.selection_set
                }
                Selection::InlineFragment(inline) => &inline.selection_set,
                Selection::FragmentSpread(spread) => {
                    &self.document.fragments[&spread.fragment_name].selection_set
                }
            };
            self.check_selections(inner)?;
        }
        Ok(())
    }

    fn check_arguments(
        &self,
        arguments: &[Node<Argument>],
        definitions: &[Node<InputValueDefinition>],
    ) -> Result<(), Violation> {
        for argument in arguments {
            let definition = definitions.iter().find(|it| it.name == argument.name);
            let place =
                definition.map(|it| Place { ty: &it.ty, has_default: it.default_value.is_some() });
            self.check(&argument.value, place)?;
        }
        Ok(())
    }

    fn check(&self, value: &Node<Value>, place: Option<Place>) -> Result<(), Violation> {
        let violation = |message| Err(Violation { message, location: value.location() });
        let type_name = place.map(|place| place.ty.inner_named_type().as_str());
        match &**value {
            Value::Variable(name) => {
                let Some(variable) = self.operation.variables.iter().find(|it| it.name == *name)
                else {
                    return violation(format!("variable `${name}` is not defined"));
                };
                let Some(Place { ty, has_default }) = place else { return Ok(()) };
                // A default on either side lets a nullable variable stand in a non-null place.
                let is_defaulted =
                    has_default || variable.default_value.as_ref().is_some_and(|it| !it.is_null());
                let wanted = if is_defaulted { ty.clone().nullable() } else { ty.clone() };
                if !variable.ty.is_assignable_to(&wanted) {
                    let given = &variable.ty;
                    return violation(format!(
                        "variable `${name}` of type `{given}` cannot be used as `{ty}`"
                    ));
                }
            }
            Value::String(_) | Value::Null => {}
            _ if type_name == Some("DateTime") => {
                return violation("a DateTime must be a string".into());
            }
            Value::List(items) => {
                let item_place =
                    place.map(|place| Place { ty: place.ty.item_type(), has_default: false });
                items.iter().try_for_each(|item| self.check(item, item_place))?;
            }
            Value::Object(fields) => {
                let input = type_name.and_then(|name| self.schema.get_input_object(name));
                let mut seen = HashSet::new();
                for (name, field) in fields {
                    if !seen.insert(name) {
                        return violation(format!("the input field `{name}` is given twice"));
                    }
                    let definition = input.and_then(|input| input.fields.get(name));
                    let place = definition
                        .map(|it| Place { ty: &it.ty, has_default: it.default_value.is_some() });
                    self.check(field, place)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
