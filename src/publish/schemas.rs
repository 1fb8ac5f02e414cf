//! Checks drafts against the schemas of their types.

use crate::catalogue::Catalogue;
use crate::catalogue::schema::{Schema, Violation};
use crate::event::Draft;
use crate::infra::error::{Error, Problem, Result};
use crate::resources::RequestBudget;

/// Checks that may take more steps than this wait for a CPU turn. It is a few milliseconds at the worst.
const STEPS_WITHOUT_TURN: usize = 2_000_000;
/// The validator notes where each value of one event is. A value can be as short as two bytes.
pub(super) const MEMORY_PER_DATA_BYTE: usize = 32;

/// Fails with `InvalidEvent` for the first draft that breaks its schema.
pub(super) async fn check_all(
    catalogue: &Catalogue,
    drafts: &[Draft],
    budget: &RequestBudget,
) -> Result<()> {
    let mut most_steps: usize = 0;
    let mut largest_data = 0;
    for draft in drafts {
        if let Some(schema) = schema_of(catalogue, &draft.route.name) {
            let bytes = draft.data().len();
            most_steps = most_steps.saturating_add(schema.most_steps(bytes).unwrap_or(usize::MAX));
            largest_data = largest_data.max(bytes);
        }
    }
    if largest_data == 0 {
        return Ok(());
    }
    budget.reserve(largest_data * MEMORY_PER_DATA_BYTE).await?;
    if most_steps > STEPS_WITHOUT_TURN {
        budget.take_turn().await;
    }
    for (index, draft) in drafts.iter().enumerate() {
        let Some(schema) = schema_of(catalogue, &draft.route.name) else { continue };
        schema.check(draft.data()).map_err(|Violation { path, cause }| {
            Error::InvalidEvent(Problem::in_field(&path, cause)).in_item("events", index)
        })?;
    }
    Ok(())
}

pub(super) fn schema_of<'a>(catalogue: &'a Catalogue, event: &str) -> Option<&'a Schema> {
    catalogue.get(event)?.schema.as_ref()
}
