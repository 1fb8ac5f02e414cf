//! The limits on a document's size.
//!
//! Fields are counted with every fragment expanded, and before validation. Thirty fragments that each
//! spread the next one twice fit in a kilobyte, and come to a billion fields.

use std::collections::HashMap;

use apollo_compiler::ast::{
    Argument, DirectiveList, Document, Field, FragmentDefinition, Selection, Type, Value,
};
use apollo_compiler::{Name, Node};

use crate::infra::error::{Error, Result};

const MAX_BYTES: usize = 64 * 1024;
pub(super) const MAX_DEPTH: usize = 32;
const MAX_FIELDS: usize = 1000;
const MAX_FRAGMENT_USES: usize = 2000;
/// The validator checks a fragment's arguments again for each operation that uses it.
const MAX_VALUES: usize = 50_000;
/// One value stands for a list of it, so each level of a variable's type can multiply its memory.
const MAX_VARIABLE_LIST_DEPTH: usize = 2;
/// The lists of introspection that lead back to types. Nesting them multiplies the reply.
const INTROSPECTION_LISTS: [&str; 4] = ["fields", "inputFields", "interfaces", "possibleTypes"];
const MAX_INTROSPECTION_LISTS: usize = 2;

pub(super) fn check_length(text: &str) -> Result<()> {
    if text.len() > MAX_BYTES {
        return Err(Error::too_large("query", "is larger than 64 KiB"));
    }
    Ok(())
}

pub(super) fn too_deep() -> Error {
    Error::too_large("query", "is nested more than 32 deep")
}

pub(super) fn check_expanded_size(document: &Document) -> Result<()> {
    let mut counter = Counter::default();
    for fragment in document.definitions.iter().filter_map(|it| it.as_fragment_definition()) {
        if counter.fragments.insert(&fragment.name, fragment).is_some() {
            let cause = format!("has two fragments named \"{}\"", fragment.name);
            return Err(Error::invalid("query", cause));
        }
    }
    for operation in document.definitions.iter().filter_map(|it| it.as_operation_definition()) {
        if operation.variables.iter().any(|it| list_depth(&it.ty) > MAX_VARIABLE_LIST_DEPTH) {
            return Err(Error::too_large(
                "query",
                "has a variable whose type nests more than two lists",
            ));
        }
        counter.count_selections(&operation.selection_set, Depth::default())?;
    }
    Ok(())
}

fn list_depth(ty: &Type) -> usize {
    if ty.is_list() { 1 + list_depth(ty.item_type()) } else { 0 }
}

/// The value itself, and all that is inside it.
fn count_values(value: &Value) -> usize {
    1 + match value {
        Value::List(items) => items.iter().map(|item| count_values(item)).sum(),
        Value::Object(fields) => fields.iter().map(|(_, field)| count_values(field)).sum(),
        _ => 0,
    }
}

#[derive(Clone, Copy, Default)]
struct Depth {
    levels: usize,
    introspection_lists: usize,
}

/// Expands a document as an executor would, and stops at the first limit.
#[derive(Default)]
struct Counter<'a> {
    fragments: HashMap<&'a Name, &'a FragmentDefinition>,
    /// The fragments that are being expanded. The innermost is last.
    open_fragments: Vec<&'a Name>,
    fields: usize,
    fragment_uses: usize,
    values: usize,
}

impl<'a> Counter<'a> {
    fn count_selections(&mut self, selections: &'a [Selection], outer: Depth) -> Result<()> {
        let depth = Depth { levels: outer.levels + 1, ..outer };
        for selection in selections {
            if depth.levels > MAX_DEPTH {
                return Err(too_deep());
            }
            self.count_directives(match selection {
                Selection::Field(field) => &field.directives,
                Selection::InlineFragment(inline) => &inline.directives,
                Selection::FragmentSpread(spread) => &spread.directives,
            })?;
            match selection {
                Selection::Field(field) => self.count_field(field, depth)?,
                Selection::InlineFragment(inline) => {
                    self.count_fragment(&inline.selection_set, depth)?
                }
                Selection::FragmentSpread(spread) => {
                    self.count_spread(&spread.fragment_name, depth)?
                }
            }
        }
        Ok(())
    }

    fn count_field(&mut self, field: &'a Field, mut depth: Depth) -> Result<()> {
        self.fields += 1;
        if self.fields > MAX_FIELDS {
            let cause = "has more than 1,000 fields once its fragments are expanded";
            return Err(Error::too_large("query", cause));
        }
        self.count_arguments(&field.arguments)?;
        if INTROSPECTION_LISTS.contains(&field.name.as_str()) {
            depth.introspection_lists += 1;
        }
        if depth.introspection_lists > MAX_INTROSPECTION_LISTS {
            return Err(Error::too_large("query", "nests more than two introspection lists"));
        }
        self.count_selections(&field.selection_set, depth)
    }

    fn count_directives(&mut self, directives: &DirectiveList) -> Result<()> {
        for directive in directives {
            self.values += 1;
            self.count_arguments(&directive.arguments)?;
        }
        Ok(())
    }

    fn count_arguments(&mut self, arguments: &[Node<Argument>]) -> Result<()> {
        self.values += arguments.iter().map(|it| count_values(&it.value)).sum::<usize>();
        if self.values > MAX_VALUES {
            return Err(Error::too_large(
                "query",
                "has more than 50,000 values once its fragments are expanded",
            ));
        }
        Ok(())
    }

    fn count_spread(&mut self, name: &'a Name, depth: Depth) -> Result<()> {
        let Some(fragment) = self.fragments.get(name).copied() else {
            return Err(Error::invalid("query", format!("unknown fragment \"{name}\"")));
        };
        if self.open_fragments.contains(&name) {
            return Err(Error::invalid("query", format!("fragment \"{name}\" spreads itself")));
        }
        self.count_directives(&fragment.directives)?;
        self.open_fragments.push(name);
        self.count_fragment(&fragment.selection_set, depth)?;
        self.open_fragments.pop();
        Ok(())
    }

    fn count_fragment(&mut self, selections: &'a [Selection], depth: Depth) -> Result<()> {
        self.fragment_uses += 1;
        if self.fragment_uses > MAX_FRAGMENT_USES {
            return Err(Error::too_large("query", "expands to more than 2,000 fragments"));
        }
        self.count_selections(selections, depth)
    }
}
