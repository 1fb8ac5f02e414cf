//! Opening a subscription. async-graphql validates and authorizes it and renders one message; from then
//! on the transport reads the feed itself.

use std::sync::Arc;
use std::task::Waker;

use async_graphql::parser::types::{
    Directive, DocumentOperations, ExecutableDocument, Field, OperationType, Selection,
    SelectionSet,
};
use async_graphql::{Name, Positioned, ServerError};
use futures::StreamExt;
use parking_lot::Mutex;
use uuid::Uuid;

use super::gate::Fragments;
use super::schema::Access;
use super::{Engine, Errors, Operation, Template, Work, Wrapping};
use crate::error::{Error, Result};
use crate::event::{EventId, name};
use crate::feed::{self, PositionName, Subscription};
use crate::gateway::Call;

/// How a transport lets a subscription pick up where it left off, besides `since`.
#[derive(Clone, Copy)]
pub enum Resume {
    Never,
    /// Server-sent events' `Last-Event-ID`.
    After(EventId),
    /// Stored positions, with the operation's id if that is a UUID.
    Stored(Option<Uuid>),
}

pub struct Subscriber {
    pub subscription: Subscription,
    pub template: Template,
}

/// Where the resolver leaves what was asked for.
pub(super) struct Handover {
    resume: Resume,
    request: Mutex<Option<feed::Request>>,
}

impl Handover {
    pub fn put(&self, mut request: feed::Request, consumer: Option<String>) -> Result<()> {
        match (self.resume, consumer) {
            (Resume::Stored(_), Some(consumer)) => {
                name::check("consumer", &consumer, name::id)?;
                request.name = Some(PositionName::Consumer(consumer));
            }
            (_, Some(_)) => {
                return Err(Error::invalid(
                    "consumer",
                    "needs graphql-transport-ws; use `since` on this transport",
                ));
            }
            (Resume::Stored(id), None) => request.name = id.map(PositionName::Operation),
            (Resume::After(last), None) => request.since = request.since.max(Some(last)),
            (Resume::Never, None) => {}
        }
        *self.request.lock() = Some(request);
        Ok(())
    }
}

impl Engine {
    /// `waker` is woken whenever the subscription has something to be polled for.
    pub async fn subscribe(
        &self,
        operation: Operation,
        call: Call,
        (resume, wrapping): (Resume, &Wrapping),
        waker: &Waker,
    ) -> Result<Subscriber, Errors> {
        let Work::Execute(request) = operation.work else {
            unreachable!("only mutations take the express lane")
        };
        let (call, handover) =
            (Arc::new(call), Arc::new(Handover { resume, request: Mutex::new(None) }));
        let request = request.data(Access::new(Ok(call.clone()))).data(handover.clone());
        let (template, request) = {
            let response = self.schema.execute_stream(request).next().await.unwrap_or_default();
            if response.is_err() {
                return Err(response.errors.into());
            }
            let request = handover.request.lock().take().ok_or_else(not_one_field)?;
            (
                Template::new(
                    wrapping,
                    &serde_json::to_string(&response).expect("responses serialize"),
                )?,
                request,
            )
        };
        let (tail, positions) = (&call.gateway.tail, &call.gateway.positions);
        let subscription =
            Subscription::open(tail, positions, &call.caller, request, waker).await?;
        Ok(Subscriber { subscription, template })
    }
}

fn not_one_field() -> ServerError {
    ServerError::new("A subscription must select exactly one root field.", None)
}

/// Leaves each subscription with its one root field directly under it. The executor would ignore a root
/// field inside a fragment, and run several.
pub(super) fn hoist_root_fields(document: &mut ExecutableDocument) -> Result<(), ServerError> {
    let operations = match &mut document.operations {
        DocumentOperations::Single(only) => vec![only],
        DocumentOperations::Multiple(named) => named.values_mut().collect(),
    };
    let mut spread = Vec::new();
    for operation in operations.into_iter().filter(|it| it.node.ty == OperationType::Subscription) {
        let roots = &mut operation.node.selection_set.node;
        let mut fields = hoist(roots, &[], &document.fragments, &mut spread)?.into_iter();
        let mut root = fields.next().ok_or_else(not_one_field)?;
        for twin in fields {
            if !is_same_call(&root.node, &twin.node) {
                return Err(not_one_field());
            }
            root.node.selection_set.node.items.extend(twin.node.selection_set.node.items);
        }
        roots.items = vec![Positioned { pos: root.pos, node: Selection::Field(root) }];
    }
    document.fragments.retain(|name, _| !spread.contains(name));
    Ok(())
}

/// The fields of `set`, each with the directives of the fragments that it was in.
fn hoist(
    set: &SelectionSet,
    inherited: &[Positioned<Directive>],
    fragments: &Fragments,
    spread: &mut Vec<Name>,
) -> Result<Vec<Positioned<Field>>, ServerError> {
    let mut fields = Vec::new();
    for selection in &set.items {
        let directives = [inherited, selection.node.directives()].concat();
        let (condition, inner) = match &selection.node {
            Selection::Field(field) => {
                fields.push(Positioned::new(Field { directives, ..field.node.clone() }, field.pos));
                continue;
            }
            Selection::InlineFragment(inline) => {
                (inline.node.type_condition.as_ref(), &inline.node.selection_set)
            }
            Selection::FragmentSpread(named) => {
                let name = &named.node.fragment_name.node;
                spread.push(name.clone());
                (Some(&fragments[name].node.type_condition), &fragments[name].node.selection_set)
            }
        };
        if condition.is_some_and(|condition| condition.node.on.node != "Subscription") {
            return Err(ServerError::new(
                "A fragment here must be on Subscription.",
                Some(selection.pos),
            ));
        }
        fields.extend(hoist(&inner.node, &directives, fragments, spread)?);
    }
    Ok(fields)
}

fn is_same_call(left: &Field, right: &Field) -> bool {
    (left.response_key(), &left.name, &left.arguments)
        == (right.response_key(), &right.name, &right.arguments)
}
