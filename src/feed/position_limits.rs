//! The limits on how many positions a caller has.
//!
//! Checking them means going through the caller's positions. So the caller does that on a connection of its
//! own share, and the task that writes everyone's positions is not held up.

use std::time::Duration;

use crate::access::Grant;
use crate::infra::db::{self, Session};
use crate::infra::error::Result;
use crate::limits;

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
/// On average, a caller's unnamed positions are trimmed this many times while it adds its whole limit.
const TRIMS_PER_LIMIT: usize = 20;

/// Fails if the caller may not have one more named position.
pub(super) async fn check_room_for_named(session: &Session, caller: &Grant) -> Result<()> {
    let limit = if caller.user.is_some() {
        limits::CONSUMERS_PER_USER
    } else {
        limits::CONSUMERS_PER_CLIENT
    };
    let statement = "select count(*) from feedgate.positions where organization = $1 and subject = $2 and named";
    let query =
        sqlx::query_scalar(statement).bind(caller.organization.id.as_str()).bind(caller.subject());
    let count = async { Ok(query.fetch_one(&mut *session.connection().await?).await?) };
    let stored: i64 = db::within(QUERY_TIMEOUT, count).await?;
    limit.check("consumer", stored as usize + 1)
}

/// Call it for each unnamed position that is opened. Now and then, it deletes those past the limit.
pub(super) async fn trim_unnamed_sometimes(session: &Session, caller: &Grant) {
    let limit = if caller.user.is_some() {
        limits::UNNAMED_POSITIONS_PER_USER
    } else {
        limits::UNNAMED_POSITIONS_PER_CLIENT
    };
    if fastrand::usize(..limit / TRIMS_PER_LIMIT) > 0 {
        return;
    }
    let query = sqlx::query(include_str!("sql/trim.sql"))
        .bind(caller.organization.id.as_str())
        .bind(caller.subject())
        .bind(limit as i64);
    let trim = async {
        session
            .connection()
            .await?
            .read_committed(async move |db| Ok(query.execute(db).await?))
            .await
    };
    if let Err(error) = Box::pin(db::within(QUERY_TIMEOUT, trim)).await {
        tracing::warn!(%error, "could not delete a caller's excess positions");
    }
}
