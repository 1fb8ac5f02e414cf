//! Defining event types, which needs both the catalogue and the caller's rights.

use crate::access::{Grant, organization, type_definition_rule};
use crate::catalogue::{self, Catalogue, EventType};
use crate::infra::db::{self, Session};
use crate::infra::error::Result;
use crate::scope;

pub(super) async fn define(
    session: &Session,
    caller: &Grant,
    mut types: Vec<EventType>,
) -> Result<Vec<EventType>> {
    caller.require(scope::MANAGE_TYPES)?;
    let organization_id = caller.organization.id.as_str();
    let mut connection = session.connection().await?;
    let mut transaction = db::begin(&mut connection).await?;

    // The node's copy of the catalogue may be behind, and the checks need the entries being replaced.
    organization::lock(&mut transaction, organization_id).await?;
    let names = Vec::from_iter(types.iter().map(|entry| entry.name.as_str()));
    let replaced = Catalogue::default().reload(&mut transaction, organization_id, &names).await?;
    for entry in &mut types {
        type_definition_rule::authorize(caller, replaced.get(&entry.name), entry)?;
    }
    catalogue::store(&mut transaction, organization_id, &types).await?;

    // A change that adds nothing works even past the limits.
    let adds_nothing = |entry: &EventType| {
        replaced.get(&entry.name).is_some_and(|old| entry.stored_bytes() <= old.stored_bytes())
    };
    if !types.iter().all(adds_nothing) {
        catalogue::check_size(&mut transaction, organization_id).await?;
    }
    transaction.commit().await?;
    Ok(types)
}
