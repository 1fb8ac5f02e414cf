//! The ways into the log. Every event, from any of them, is validated and encoded by [`EventInput::draft`].

mod input;
mod notice;
pub mod outbox;
mod schemas;

use uuid::Uuid;

pub use input::{EventInput, FeedChoice};
pub use notice::Notice;

use crate::access::Grant;
use crate::infra::digest;
use crate::infra::error::{Error, Problem, Result};
use crate::limits;
use crate::log::{Published, WriteQueue};
use crate::resources::RequestBudget;
use crate::scope;

/// Commits all of `inputs` or none, in order.
///
/// `request_key` stands for an HTTP request's `Idempotency-Key` and body. Events that have no key of
/// their own get one from it, so that a retry publishes nothing twice even if the reply was never saved.
pub async fn publish(
    queue: &WriteQueue,
    caller: &Grant,
    budget: &RequestBudget,
    inputs: Vec<EventInput>,
    request_key: Option<Uuid>,
) -> Result<Vec<Published>> {
    let client = caller.require(scope::PUBLISH)?;
    let is_limited = client.groups.is_some() || client.devices.is_some();
    if inputs.is_empty() {
        return Err(Error::invalid("events", "must hold at least one event"));
    }
    limits::EVENTS_PER_CALL.check("events", inputs.len())?;
    let has_own_key = Vec::from_iter(inputs.iter().map(|input| input.idempotency_key.is_some()));
    let mut drafts = Vec::with_capacity(inputs.len());
    for (index, input) in inputs.into_iter().enumerate() {
        if input.event.starts_with(notice::RESERVED_PREFIX) {
            let cause = "must not start with \"feedgate.\", which is for the gateway's own notices";
            return Err(
                Error::InvalidEvent(Problem::in_field("event", cause)).in_item("events", index)
            );
        }
        let mut draft =
            input.draft(&caller.organization).map_err(|error| error.in_item("events", index))?;
        if let Err(hidden) = caller.check_may_publish(&draft.route) {
            let problem = Problem::new(format!("{hidden}."));
            return Err(Error::InsufficientScope(problem).in_item("events", index));
        }
        draft.key = match (draft.key, request_key) {
            // A limited client has its own key space. Otherwise its event could be dropped as a duplicate
            // of one that it cannot see.
            (Some(key), _) if is_limited => Some(digest::of([key, client.id])),
            (None, Some(key)) => {
                Some(digest::of([&key.as_bytes()[..], &(index as u32).to_be_bytes()]))
            }
            (key, _) => key,
        };
        drafts.push(draft);
    }
    schemas::check_all(&caller.organization.catalogue(), &drafts, budget).await?;
    let mut published = queue.append(&caller.organization.id, drafts).await?;
    // Only an event with its own key is reported as a duplicate. The keys that were derived above do not
    // count, so a repeated request gets the same answer for those events.
    for (event, has_own_key) in published.iter_mut().zip(has_own_key) {
        event.duplicate &= has_own_key;
    }
    Ok(published)
}
