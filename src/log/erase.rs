//! Removing chosen events. No watermark moves, so no cursor expires.

use sqlx::postgres::PgArguments;
use sqlx::{Arguments, PgConnection};

use crate::error::Result;
use crate::event::{EventId, Feed};

/// Events that match every field that is set.
pub struct Selection<'a> {
    pub organization: &'a str,
    pub user_id: Option<&'a str>,
    pub group_id: Option<&'a str>,
    pub device_uid: Option<&'a str>,
    pub group_limit: Option<&'a [String]>,
    pub device_limit: Option<&'a [String]>,
    pub event_ids: Option<&'a [EventId]>,
}

impl Selection<'_> {
    /// `$1` to `$6`: the fields that describe a route, in order.
    pub fn route_arguments(&self) -> PgArguments {
        let mut arguments = PgArguments::default();
        let texts = [Some(self.organization), self.user_id, self.group_id, self.device_uid];
        let added = (texts.into_iter().try_for_each(|text| arguments.add(text)))
            .and_then(|()| arguments.add(self.group_limit))
            .and_then(|()| arguments.add(self.device_limit));
        added.expect("strings always encode");
        arguments
    }
}

/// Deletes the selection and, on commit, has every node drop what it holds in memory.
pub async fn delete(db: &mut PgConnection, selection: &Selection<'_>) -> Result<Vec<EventId>> {
    let Selection { organization, user_id, group_id, event_ids, .. } = *selection;
    // Planned anew each time, so that the conditions that are not in use fall away.
    let mut arguments = selection.route_arguments();
    let feeds = [
        Some(Feed::organization(organization)),
        user_id.map(|user| Feed::user(organization, user)),
        group_id.map(|group| Feed::group(organization, group)),
    ];
    let added = feeds.into_iter().try_for_each(|feed| arguments.add(feed.map(|feed| feed.key)));
    added.and_then(|()| arguments.add(event_ids)).map_err(sqlx::Error::Encode)?;
    let delete =
        sqlx::query_scalar_with(include_str!("sql/erase.sql"), arguments).persistent(false);
    let erased = delete.fetch_all(&mut *db).await?;

    let statement = "update feedgate.organizations set erased_at = now() where id = $1";
    sqlx::query(statement).bind(organization).execute(db).await?;
    Ok(erased)
}
