//! The shape that a result must have. The executor leaves a failed field out instead of making it null,
//! and lists fields in the order in which they finished.

use std::collections::{HashMap, HashSet};

use async_graphql::indexmap::IndexMap;
use async_graphql::parser::parse_schema;
use async_graphql::parser::types::{
    BaseType, Directive, Field, OperationType, Selection, SelectionSet, Type, TypeKind,
    TypeSystemDefinition,
};
use async_graphql::{Name, Positioned, Value, Variables};

use super::Pages;
use super::gate::Fragments;

/// The schema's types, as far as binding and shaping need them.
pub(super) struct Outline {
    objects: HashMap<Name, HashMap<Name, Type>>,
    inputs: HashSet<Name>,
}

/// The selected fields of one object, by response key.
pub(super) struct Shape(IndexMap<Name, Slot>);

struct Slot {
    is_nullable: bool,
    is_typename: bool,
    /// `None` for a value that is taken as it comes.
    inner: Option<Shape>,
}

pub(super) fn root_type(kind: OperationType) -> &'static str {
    match kind {
        OperationType::Query => "Query",
        OperationType::Mutation => "Mutation",
        OperationType::Subscription => "Subscription",
    }
}

pub(super) fn is_skipped(directives: &[Positioned<Directive>], variables: &Variables) -> bool {
    directives.iter().any(|Positioned { node: directive, .. }| {
        let lookup = |name: Name| variables.get(&name).cloned().ok_or(());
        let condition =
            directive.get_argument("if").map(|value| value.node.clone().into_const_with(lookup));
        let holds = condition == Some(Ok(Value::Boolean(true)));
        directive.name.node == if holds { "skip" } else { "include" }
    })
}

/// The fields that a selection set comes to. Every type here is an object type, so in a valid document
/// every fragment applies.
fn selected<'a>(
    set: &'a SelectionSet,
    fragments: &'a Fragments,
    variables: &Variables,
) -> Vec<&'a Field> {
    let inside = |set: &'a Positioned<SelectionSet>| selected(&set.node, fragments, variables);
    let expand = |selection: &'a Positioned<Selection>| match &selection.node {
        skipped if is_skipped(skipped.directives(), variables) => Vec::new(),
        Selection::Field(field) => vec![&field.node],
        Selection::InlineFragment(inline) => inside(&inline.node.selection_set),
        Selection::FragmentSpread(spread) => {
            inside(&fragments[&spread.node.fragment_name.node].node.selection_set)
        }
    };
    set.items.iter().flat_map(expand).collect()
}

fn named(ty: &Type) -> &Name {
    match &ty.base {
        BaseType::Named(name) => name,
        BaseType::List(item) => named(item),
    }
}

impl Outline {
    pub fn of(sdl: &str) -> Self {
        let built_in = ["Int", "Float", "String", "Boolean", "ID"].map(Name::new);
        let mut outline = Self { objects: HashMap::new(), inputs: built_in.into() };
        for definition in parse_schema(sdl).expect("the generated schema parses").definitions {
            let TypeSystemDefinition::Type(Positioned { node: definition, .. }) = definition else {
                continue;
            };
            if let TypeKind::Object(object) = definition.kind {
                let fields = object
                    .fields
                    .into_iter()
                    .map(|field| (field.node.name.node, field.node.ty.node));
                outline.objects.insert(definition.name.node, fields.collect());
            } else {
                outline.inputs.insert(definition.name.node);
            }
        }
        outline
    }

    pub fn is_input(&self, ty: &Type) -> bool {
        self.inputs.contains(named(ty))
    }

    pub fn shape(
        &self,
        kind: OperationType,
        roots: &SelectionSet,
        fragments: &Fragments,
        variables: &Variables,
    ) -> Shape {
        let select = |set| selected(set, fragments, variables);
        self.shape_of(&self.objects[root_type(kind)], select(roots), &select)
    }

    fn shape_of<'a>(
        &self,
        types: &HashMap<Name, Type>,
        fields: Vec<&'a Field>,
        select: &impl Fn(&'a SelectionSet) -> Vec<&'a Field>,
    ) -> Shape {
        let mut by_key: IndexMap<Name, Vec<&Field>> = IndexMap::new();
        for field in fields {
            by_key.entry(field.response_key().node.clone()).or_default().push(field);
        }
        let slot = |twins: Vec<&'a Field>| {
            let (name, selected) = (
                &twins[0].name.node,
                twins.iter().flat_map(|twin| select(&twin.selection_set.node)),
            );
            let object = types.get(name).and_then(|ty| self.objects.get(named(ty)));
            Slot {
                is_nullable: types.get(name).is_none_or(|ty| ty.nullable),
                is_typename: name == "__typename",
                inner: object.map(|types| self.shape_of(types, selected.collect(), select)),
            }
        };
        Shape(by_key.into_iter().map(|(key, twins)| (key, slot(twins))).collect())
    }
}

impl Shape {
    /// Not counting `__typename`.
    pub fn root_fields(&self) -> usize {
        self.0.values().filter(|slot| !slot.is_typename).count()
    }

    /// The object, or list of them, in this shape; null if a field that cannot be null has failed.
    pub fn fit(&self, value: Value, pages: &mut Pages) -> Value {
        let mut found = match value {
            Value::List(mut items) if let Some(number) = Pages::number_of(&items) => {
                let message = self.fit(items.remove(0), pages);
                return pages.place(number, &message);
            }
            // No list in the schema may hold a null.
            Value::List(items) => {
                let fitted = items
                    .into_iter()
                    .map(|item| Some(self.fit(item, pages)).filter(|it| *it != Value::Null));
                return fitted.collect::<Option<_>>().map_or(Value::Null, Value::List);
            }
            Value::Object(fields) => fields,
            // The executor also writes null for an object that has no field left.
            _ => IndexMap::new(),
        };
        let field = |(key, slot): (&Name, &Slot)| {
            let value = match (found.swap_remove(key), &slot.inner) {
                (Some(Value::Null), _) if slot.is_nullable => Value::Null,
                (Some(value), Some(inner)) => inner.fit(value, pages),
                (value, _) => value.unwrap_or_default(),
            };
            (slot.is_nullable || value != Value::Null).then(|| (key.clone(), value))
        };
        self.0.iter().map(field).collect::<Option<_>>().map_or(Value::Null, Value::Object)
    }
}
