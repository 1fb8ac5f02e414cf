//! Defining event types, which needs both the catalogue and the caller's rights.

use crate::access::{Grant, organization, type_definition_rule};
use crate::catalogue::{self, EventType};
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
    let current = caller.organization.catalogue().reload(&mut transaction, organization_id).await?;
    current.check_room_for(&types)?;
    for entry in &mut types {
        type_definition_rule::authorize(caller, current.get(&entry.name), entry)?;
    }
    catalogue::store(&mut transaction, organization_id, &types).await?;
    transaction.commit().await?;
    Ok(types)
}
