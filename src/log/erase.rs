//! Removing chosen events. No watermark moves, so no cursor expires.

use futures::TryStreamExt;
use sqlx::PgConnection;

use super::read::unpack;
use crate::error::Result;
use crate::event::name::{Set, within};
use crate::event::{EventId, Feed, Route};

/// Events that match every field that is set.
pub struct Selection<'a> {
    pub organization: &'a str,
    pub user_id: Option<&'a str>,
    pub group_id: Option<&'a str>,
    pub device_uid: Option<&'a str>,
    pub group_limit: Option<&'a Set>,
    pub device_limit: Option<&'a Set>,
    pub event_ids: Option<&'a [EventId]>,
}

impl Selection<'_> {
    /// Whether it covers an event of its organization that has this user, group and device.
    pub fn covers(&self, [user, group, device]: [Option<&str>; 3]) -> bool {
        let wanted = [(self.user_id, user), (self.group_id, group), (self.device_uid, device)];
        wanted.iter().all(|(wanted, found)| wanted.is_none() || wanted == found)
            && within(self.group_limit, group)
            && within(self.device_limit, device)
    }
}

/// Deletes the selection and, on commit, has every node drop what it holds in memory.
pub async fn delete(db: &mut PgConnection, selection: &Selection<'_>) -> Result<Vec<EventId>> {
    let Selection { organization, user_id, group_id, event_ids, .. } = *selection;
    // Planned anew each time, so that the conditions that are not in use fall away.
    let mut candidates =
        sqlx::query_as::<_, (EventId, Vec<u8>)>(include_str!("sql/erasure_candidates.sql"))
            .persistent(false)
            .bind(Feed::organization(organization).key)
            .bind(user_id.map(|user| Feed::user(organization, user).key))
            .bind(group_id.map(|group| Feed::group(organization, group).key))
            .bind(event_ids)
            .fetch(&mut *db);
    let mut chosen = Vec::new();
    while let Some((id, packed)) = candidates.try_next().await? {
        let Route { organization: owner, user_id, group_id, device_uid, .. } = unpack(&packed)?.0;
        if owner == organization
            && selection.covers([&user_id, &group_id, &device_uid].map(Option::as_deref))
        {
            chosen.push(id);
        }
    }
    drop(candidates);

    let delete = sqlx::query_scalar(
        "delete from feedgate.events where id in (select unnest($1::uuid[])) returning id",
    );
    let erased = delete.persistent(false).bind(chosen).fetch_all(&mut *db).await?;
    let statement = "update feedgate.organizations set erased_at = now() where id = $1";
    sqlx::query(statement).bind(organization).execute(db).await?;
    Ok(erased)
}
