//! Deleting the deliveries of events and webhooks that are gone, one batch for each call.

use sqlx::PgConnection;
use uuid::Uuid;

use super::delivery::id_range;
use crate::event::EventId;
use crate::infra::db::Lock;
use crate::infra::db::batch::Step;
use crate::infra::error::Result;

const WEBHOOKS_PER_BATCH: i64 = 100;

/// Deletes the deliveries of erased events, in the transaction that erased them.
pub async fn erase_deliveries(db: &mut PgConnection, events: &[EventId]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    // Waits for the attempts that are being recorded, and holds back later ones until the commit.
    Lock::Deliveries.take(db).await?;
    let (lows, highs): (Vec<_>, Vec<_>) = events.iter().copied().map(id_range).unzip();
    let delete = sqlx::query(include_str!("sql/erase.sql"));
    delete.bind(events).bind(lows).bind(highs).execute(db).await?;
    Ok(())
}

/// Deletes the oldest deliveries of the events up to `removed_to`. It starts after the delivery id `after`,
/// and advances `after` for the next batch.
pub async fn delete_expired(
    db: &mut PgConnection,
    removed_to: EventId,
    after: &mut Uuid,
    rows: i64,
) -> Result<Step> {
    // An attempt that is being recorded may be for an event that has just been removed.
    Lock::Deliveries.wait_for_holders(db).await?;
    let delete = sqlx::query_scalar(include_str!("sql/delete_expired.sql"));
    let deleted: Vec<Uuid> =
        delete.bind(*after).bind(id_range(removed_to).1).bind(rows).fetch_all(db).await?;
    *after = deleted.iter().copied().max().unwrap_or(*after);
    Ok(Step::after(deleted.len(), rows))
}

/// Deletes up to `rows` deliveries of deleted webhooks. With `only`, it looks at just those webhooks.
pub async fn delete_orphans(
    db: &mut PgConnection,
    only: Option<&[Uuid]>,
    rows: i64,
) -> Result<Step> {
    let next = "select id, deleted_to from feedgate.deleted_webhooks
                where $1::uuid[] is null or id = any($1) limit $2 for update skip locked";
    let webhooks: Vec<(Uuid, Uuid)> =
        sqlx::query_as(next).bind(only).bind(WEBHOOKS_PER_BATCH).fetch_all(&mut *db).await?;
    let mut rows_left = rows;
    for (webhook, deleted_to) in &webhooks {
        let delete = sqlx::query_scalar(include_str!("sql/delete_orphans.sql"));
        let deleted: Vec<Uuid> =
            delete.bind(webhook).bind(deleted_to).bind(rows_left).fetch_all(&mut *db).await?;
        rows_left -= deleted.len() as i64;
        if rows_left == 0 {
            let save =
                sqlx::query("update feedgate.deleted_webhooks set deleted_to = $2 where id = $1");
            save.bind(webhook).bind(deleted.iter().max()).execute(db).await?;
            return Ok(Step::More);
        }
        let finish = sqlx::query("delete from feedgate.deleted_webhooks where id = $1");
        finish.bind(webhook).execute(&mut *db).await?;
    }
    Ok(Step::after(webhooks.len(), WEBHOOKS_PER_BATCH))
}
