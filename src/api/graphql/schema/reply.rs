//! Turns what a resolver has loaded into its GraphQL type, once the memory for the result is reserved.

use std::collections::HashMap;

use async_graphql::{Context, SelectionField};

use super::context::call;
use super::events::EventType;
use crate::access::{Client, Grant, IssuedToken};
use crate::api::graphql::memory_estimate::{BYTES_PER_VALUE, TEXT_COPIES};
use crate::catalogue;
use crate::event::json;
use crate::infra::error::Result;
use crate::webhook::delivery::Delivery;
use crate::webhook::{DeliveryList, Explanation, Rotated, Webhook};

/// What every field is given before it runs. So a change of ordinary size is never refused after it is made.
const ALREADY_RESERVED_BYTES: usize = 2048;

/// Something that a field returns.
pub(super) trait ReplySize {
    /// The bytes of its texts and lists, as they are stored.
    fn stored_bytes(&self) -> usize;

    /// How many objects of the result it makes.
    fn objects(&self) -> usize {
        1
    }
}

pub(super) async fn reply<T: ReplySize, U: From<T>>(ctx: &Context<'_>, loaded: T) -> Result<U> {
    reserve(ctx, std::slice::from_ref(&loaded)).await?;
    Ok(loaded.into())
}

pub(super) async fn reply_list<T: ReplySize, U: From<T>>(
    ctx: &Context<'_>,
    loaded: Vec<T>,
) -> Result<Vec<U>> {
    reserve(ctx, &loaded).await?;
    Ok(loaded.into_iter().map(U::from).collect())
}

async fn reserve<T: ReplySize>(ctx: &Context<'_>, loaded: &[T]) -> Result<()> {
    let stored_bytes: usize = loaded.iter().map(T::stored_bytes).sum();
    let objects: usize = loaded.iter().map(T::objects).sum();
    let bytes = stored_bytes * TEXT_COPIES * most_copies(ctx.field())
        + objects * count_fields(ctx.field()) * BYTES_PER_VALUE;
    call(ctx)?.budget.reserve_loaded(bytes.saturating_sub(ALREADY_RESERVED_BYTES)).await
}

/// A catalogue can be large, and most queries select little of it. So only what is selected counts, and an
/// example is parsed only if it is selected.
pub(super) async fn reply_event_types(
    ctx: &Context<'_>,
    types: &[&catalogue::EventType],
) -> Result<Vec<EventType>> {
    let mut bytes = 0;
    for field in ctx.field().selection_set() {
        let bytes_of = |entry: &&catalogue::EventType| match (field.name(), &entry.example) {
            ("example", Some(example)) => {
                example.get().len() * TEXT_COPIES
                    + json::most_values(example.get()) * BYTES_PER_VALUE
            }
            ("description", _) => entry.description.as_ref().map_or(0, String::len) * TEXT_COPIES,
            ("scopes", _) => entry.scopes.stored_bytes() * TEXT_COPIES,
            _ => (entry.name.len() + entry.category.len()) * TEXT_COPIES,
        };
        bytes += types.iter().map(bytes_of).sum::<usize>() + types.len() * BYTES_PER_VALUE;
    }
    call(ctx)?.budget.reserve(bytes).await?;
    let selected = ctx.look_ahead();
    Ok(types.iter().map(|entry| EventType::selected(entry, &selected)).collect())
}

pub(super) fn count_fields(field: SelectionField) -> usize {
    1 + field.selection_set().map(count_fields).sum::<usize>()
}

/// With aliases, the same stored value can be in the result many times. This is the most times that any is.
fn most_copies(field: SelectionField) -> usize {
    let mut by_name = HashMap::<&str, usize>::new();
    for inner in field.selection_set() {
        *by_name.entry(inner.name()).or_default() += most_copies(inner);
    }
    by_name.into_values().max().unwrap_or(1)
}

impl ReplySize for &Grant {
    fn stored_bytes(&self) -> usize {
        self.memory_bytes() + self.client.as_deref().map_or(0, Client::stored_bytes)
    }
}

impl ReplySize for Client {
    fn stored_bytes(&self) -> usize {
        self.name.len() + Client::stored_bytes(self)
    }
}

/// A client with its new secret.
impl ReplySize for (Client, String) {
    fn stored_bytes(&self) -> usize {
        ReplySize::stored_bytes(&self.0)
    }
}

impl ReplySize for Webhook {
    fn stored_bytes(&self) -> usize {
        Webhook::stored_bytes(self)
    }
}

impl ReplySize for Rotated {
    fn stored_bytes(&self) -> usize {
        self.webhook.stored_bytes()
    }
}

impl ReplySize for Delivery {
    fn stored_bytes(&self) -> usize {
        self.memory_bytes()
    }

    fn objects(&self) -> usize {
        self.attempts.len().max(1)
    }
}

impl ReplySize for DeliveryList {
    fn stored_bytes(&self) -> usize {
        self.deliveries.iter().map(Delivery::stored_bytes).sum()
    }

    fn objects(&self) -> usize {
        self.deliveries.iter().map(Delivery::objects).sum()
    }
}

impl ReplySize for Explanation {
    fn stored_bytes(&self) -> usize {
        self.delivery.as_ref().map_or(0, Delivery::stored_bytes)
    }
}

impl ReplySize for IssuedToken {
    fn stored_bytes(&self) -> usize {
        self.text.len()
    }
}
