//! Erasure: the chosen events leave every table, and every node's memory.
//!
//! It works in batches, first through the outbox and then through the log. That is the direction in which
//! events move, so one that is drained meanwhile is still found. The call runs the batches itself. If there
//! is more than one, the erasure is stored, so that maintenance can finish it if the call or its node ends
//! early.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use crate::access::Grant;
use crate::event::{EventId, name};
use crate::infra::budget::Owner;
use crate::infra::db::batch::{self, BatchSize, Step};
use crate::infra::error::{Error, Result, sql_state};
use crate::log;
use crate::log::History;
use crate::log::erase::{Remainder, Selection};
use crate::publish::outbox::{self, Table};
use crate::scope;
use crate::webhook;

const RETRY_WHEN_LOCKED: Duration = Duration::from_millis(100);

/// Events that match every field that is set.
pub struct EraseRequest {
    pub user_id: Option<String>,
    pub group_id: Option<String>,
    pub device_uid: Option<String>,
    pub event_ids: Option<Vec<EventId>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Progress {
    stage: Stage,
    erased: usize,
    /// How many other events have lost the user or group as a further recipient.
    changed: usize,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Stage {
    Outbox { after: i64 },
    OutboxRejects { after: i64 },
    Recipients(Remainder),
    Log(Remainder),
    Done,
}

/// Returns how many events were erased. A limited client erases only within its limits.
pub async fn erase(history: &History, caller: &Grant, request: EraseRequest) -> Result<usize> {
    erase_selection(history, caller.owner(), &select(caller, request)?).await
}

pub(super) async fn erase_selection(
    history: &History,
    owner: Owner,
    selection: &Selection,
) -> Result<usize> {
    let id = Uuid::new_v4();
    let mut size = BatchSize::default();
    let mut is_stored = false;
    loop {
        let turn = history.turn(owner).await?;
        let began = Instant::now();
        let rows = size.rows();
        match turn.run(async move |db| run_batch(db, id, selection, is_stored, rows).await).await {
            Ok(Progress { stage: Stage::Done, erased, .. }) => return Ok(erased),
            Ok(_) => {
                is_stored = true;
                size.adjust(began.elapsed());
            }
            Err(error) if error.has_sql_state(sql_state::LOCK_NOT_AVAILABLE) => {
                drop(turn);
                tokio::time::sleep(RETRY_WHEN_LOCKED).await;
            }
            Err(error) if size.shrink_after(&error) => {}
            Err(error) => return Err(error),
        }
    }
}

/// Runs the next batch of an erasure that its call has left. Call it in a batch's transaction.
pub async fn continue_abandoned(db: &mut PgConnection, rows: i64) -> Result<Step> {
    let abandoned = sqlx::query_as(include_str!("sql/abandoned_erasure.sql"));
    let Some((id, Json(selection), Json(mut progress))): Option<(Uuid, Json<Selection>, _)> =
        abandoned.fetch_optional(&mut *db).await?
    else {
        return Ok(Step::Done);
    };
    advance(db, &selection, &mut progress, rows).await?;
    // The row is kept when the work is done, because the call may only be slow and still need the count.
    let save = "update feedgate.erasures
                set progress = $2, selection = case when $3 then null else selection end where id = $1";
    let is_done = matches!(progress.stage, Stage::Done);
    sqlx::query(save).bind(id).bind(Json(progress)).bind(is_done).execute(db).await?;
    Ok(Step::More)
}

fn select(caller: &Grant, request: EraseRequest) -> Result<Selection> {
    caller.require(scope::ERASE)?;
    let EraseRequest { user_id, group_id, device_uid, mut event_ids } = request;
    let names = [("userId", &user_id), ("groupId", &group_id), ("deviceUid", &device_uid)];
    if event_ids.is_none() && names.iter().all(|(_, value)| value.is_none()) {
        return Err(Error::invalid("eraseEvents", "give userId, groupId, deviceUid or eventIds"));
    }
    for (field, value) in names {
        if let Some(value) = value {
            name::check(field, value, name::id)?;
        }
    }
    if let Some(ids) = &mut event_ids {
        ids.sort_unstable();
    }
    Ok(Selection {
        organization: caller.organization.id.to_string(),
        user_id,
        group_id,
        device_uid,
        group_limit: caller.group_limit().cloned(),
        device_limit: caller.device_limit().cloned(),
        event_ids,
    })
}

/// Runs one of the call's batches, and commits it together with the erasure's row.
async fn run_batch(
    db: &mut PgConnection,
    id: Uuid,
    selection: &Selection,
    is_stored: bool,
    rows: i64,
) -> Result<Progress> {
    let mut transaction = batch::begin(db).await?;
    let mut progress = Progress { stage: Stage::Outbox { after: 0 }, erased: 0, changed: 0 };
    if is_stored {
        let lock =
            sqlx::query_scalar("select progress from feedgate.erasures where id = $1 for update");
        let stored: Option<Json<Progress>> =
            lock.bind(id).fetch_optional(&mut *transaction).await?;
        progress = stored.ok_or(Error::Unavailable("The erasure was lost in a failover."))?.0;
    }
    advance(&mut transaction, selection, &mut progress, rows).await?;

    let save = if matches!(progress.stage, Stage::Done) {
        sqlx::query("delete from feedgate.erasures where id = $1").bind(id)
    } else if is_stored {
        sqlx::query("update feedgate.erasures set progress = $2, touched_at = now() where id = $1")
            .bind(id)
            .bind(Json(progress))
    } else {
        sqlx::query("insert into feedgate.erasures (id, progress, selection) values ($1, $2, $3)")
            .bind(id)
            .bind(Json(progress))
            .bind(Json(selection))
    };
    save.execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(progress)
}

/// Goes through the stages until one has used up its `rows`, or the erasure is done.
async fn advance(
    db: &mut PgConnection,
    selection: &Selection,
    progress: &mut Progress,
    rows: i64,
) -> Result<()> {
    loop {
        progress.stage = match &mut progress.stage {
            Stage::Outbox { after } => {
                let (erased, step) =
                    outbox::erase_batch(db, Table::Outbox, selection, after, rows).await?;
                progress.erased += erased;
                if step == Step::More {
                    return Ok(());
                }
                Stage::OutboxRejects { after: 0 }
            }
            // Refused rows never became events, so they are not counted.
            Stage::OutboxRejects { after } => {
                let (_, step) =
                    outbox::erase_batch(db, Table::Rejects, selection, after, rows).await?;
                if step == Step::More {
                    return Ok(());
                }
                Stage::Recipients(Remainder::whole_log(db).await?)
            }
            Stage::Recipients(remainder) => {
                let (changed, step) =
                    log::recipients::erase_batch(db, selection, remainder, rows).await?;
                progress.changed += changed;
                if step == Step::More {
                    return Ok(());
                }
                Stage::Log(Remainder::whole_log(db).await?)
            }
            Stage::Log(remainder) => {
                let (erased, step) =
                    log::erase::delete_batch(db, selection, remainder, rows).await?;
                webhook::cleanup::erase_deliveries(db, &erased).await?;
                progress.erased += erased.len();
                if step == Step::More {
                    return Ok(());
                }
                if progress.erased + progress.changed > 0
                    || has_unfinished_erasure(db, selection).await?
                {
                    log::erase::announce(db, &selection.organization).await?;
                }
                Stage::Done
            }
            Stage::Done => return Ok(()),
        };
    }
}

/// Such an erasure may have deleted this one's events, and has not yet told the nodes to drop their copies.
async fn has_unfinished_erasure(db: &mut PgConnection, selection: &Selection) -> Result<bool> {
    let statement = "select exists (select from feedgate.erasures
                                    where selection ->> 'organization' = $1
                                      and (progress ->> 'erased')::bigint + (progress ->> 'changed')::bigint > 0)";
    Ok(sqlx::query_scalar(statement).bind(&selection.organization).fetch_one(db).await?)
}
