//! Erasure: the chosen events leave every table, and every node's memory.

use crate::auth::{Grant, scope};
use crate::db::{self, Session};
use crate::error::{Error, Result};
use crate::event::{EventId, name};
use crate::log::erase::Selection;
use crate::publish::outbox;
use crate::{log, webhook};

/// Events that match every field that is set.
pub struct Request {
    pub user_id: Option<String>,
    pub group_id: Option<String>,
    pub device_uid: Option<String>,
    pub event_ids: Option<Vec<EventId>>,
}

/// Returns how many events were erased. A limited client erases only within its limits.
pub async fn erase(session: &Session, caller: &Grant, request: Request) -> Result<usize> {
    caller.require(scope::ERASE)?;
    let Request { user_id, group_id, device_uid, event_ids } = &request;
    let names = [("userId", user_id), ("groupId", group_id), ("deviceUid", device_uid)];
    if event_ids.is_none() && names.iter().all(|(_, value)| value.is_none()) {
        return Err(Error::invalid("eraseEvents", "give userId, groupId, deviceUid or eventIds"));
    }
    for (field, value) in names {
        value.as_ref().map(|value| name::check(field, value, name::id)).transpose()?;
    }
    let selection = Selection {
        organization: &caller.organization.id,
        user_id: user_id.as_deref(),
        group_id: group_id.as_deref(),
        device_uid: device_uid.as_deref(),
        group_limit: caller.group_limit(),
        device_limit: caller.device_limit(),
        event_ids: event_ids.as_deref(),
    };

    // In the order in which an event travels, so that one on its way is caught further along.
    let mut connection = session.connection().await?;
    let mut transaction = db::begin(&mut connection).await?;
    let waiting = outbox::erase(&mut transaction, &selection).await?;
    let logged = log::erase::delete(&mut transaction, &selection).await?;
    webhook::delivery::erase(&mut transaction, &logged).await?;
    transaction.commit().await?;
    Ok(waiting + logged.len())
}
