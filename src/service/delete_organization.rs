//! Deleting an organization, with all that it has stored.
//!
//! The organization's own row goes last. So if the deletion is interrupted, it can simply be run again, and
//! no new organization can take the same id while old events remain.

use sqlx::PgConnection;

use super::delete_client::delete_client;
use super::erase::erase_selection;
use crate::access::client_management::{self, Authority};
use crate::access::{members, organization};
use crate::feed::position_table;
use crate::infra::budget::Owner;
use crate::infra::db;
use crate::infra::db::batch::{self, BatchSize, Step};
use crate::infra::error::Result;
use crate::log::History;
use crate::log::erase::Selection;

/// Returns how many events were erased.
pub async fn delete_organization(
    db: &mut PgConnection,
    history: &History,
    id: &str,
) -> Result<usize> {
    // These two end every token, so that only SQL producers can still publish.
    organization::set_issuer(db, id, None).await?;
    delete_clients(db, id).await?;

    let everything = Selection { organization: id.to_owned(), ..Selection::default() };
    let mut erased = erase_selection(history, Owner::NODE, &everything).await?;
    delete_positions(db, id).await?;
    delete_revocations(db, id).await?;
    in_batches(db, async |db, rows| members::delete_of_organization(db, id, rows).await).await?;

    let mut transaction = db::begin(db).await?;
    organization::lock(&mut transaction, id).await?;
    delete_clients(&mut transaction, id).await?;
    organization::delete(&mut transaction, id).await?;
    transaction.commit().await?;

    // This finds what was published while the first erasure ran.
    erased += erase_selection(history, Owner::NODE, &everything).await?;
    Ok(erased)
}

async fn delete_clients(db: &mut PgConnection, organization: &str) -> Result<()> {
    for client in client_management::ids_of_organization(db, organization).await? {
        delete_client(db, Authority::Operator, client).await?;
    }
    Ok(())
}

async fn delete_positions(db: &mut PgConnection, organization: &str) -> Result<()> {
    in_batches(db, async |db, rows| {
        position_table::delete_of_organization(db, organization, rows).await
    })
    .await
}

async fn delete_revocations(db: &mut PgConnection, id: &str) -> Result<()> {
    in_batches(db, async |db, rows| organization::delete_revocations(db, id, rows).await).await
}

async fn in_batches(
    db: &mut PgConnection,
    delete: impl AsyncFn(&mut PgConnection, i64) -> Result<Step>,
) -> Result<()> {
    loop {
        let mut transaction = batch::begin(db).await?;
        let step = delete(&mut transaction, BatchSize::default().rows()).await?;
        transaction.commit().await?;
        if step == Step::Done {
            return Ok(());
        }
    }
}
