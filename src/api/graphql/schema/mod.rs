//! The schema. A resolver decodes its arguments, calls one function and encodes the result.

mod access;
mod catalogue;
mod consumers;
mod context;
mod deliveries;
mod events;
mod filters;
mod messages;
mod mutation;
mod query;
mod reply;
mod scalars;
mod subscription;
mod webhook_settings;
mod webhooks;

use async_graphql::{SDLExportOptions, ValidationMode};

pub(super) use context::RequestData;

pub(super) type Schema =
    async_graphql::Schema<query::Query, mutation::Mutation, subscription::Subscription>;

pub(super) fn build() -> Schema {
    // Every document has been validated and limited before the executor sees it.
    Schema::build(query::Query, mutation::Mutation, subscription::Subscription)
        .validation_mode(ValidationMode::Fast)
        .limit_recursive_depth(64)
        .finish()
}

/// The text of `schema.graphql`.
pub fn sdl() -> String {
    sdl_of(&build())
}

pub(super) fn sdl_of(schema: &Schema) -> String {
    let options = SDLExportOptions::new().prefer_single_line_descriptions().use_space_ident();
    schema.sdl_with_options(options)
}

#[cfg(test)]
mod tests {
    use apollo_compiler::schema::ExtendedType;

    /// `selection` and `null_propagation` rely on this.
    #[test]
    fn there_is_no_abstract_type_and_no_list_that_may_hold_a_null() {
        let schema = apollo_compiler::Schema::parse(super::sdl(), "schema.graphql").unwrap();
        for (name, definition) in &schema.types {
            assert!(!definition.is_interface() && !definition.is_union(), "{name}");
            let ExtendedType::Object(object) = definition else { continue };
            for field in object.fields.values().filter(|field| field.ty.is_list()) {
                assert!(field.ty.item_type().is_non_null(), "{name}.{}", field.name);
            }
        }
    }
}
