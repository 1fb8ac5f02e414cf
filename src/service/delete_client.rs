//! Deleting a client, together with its webhooks and their deliveries.

use sqlx::PgConnection;
use uuid::Uuid;

use crate::access::client_management::{self, Authority};
use crate::infra::db;
use crate::infra::error::Result;
use crate::webhook;

pub async fn delete_client(
    db: &mut PgConnection,
    authority: Authority<'_>,
    id: Uuid,
) -> Result<()> {
    let mut transaction = db::begin(db).await?;
    let client = client_management::lock(&mut transaction, authority, id).await?;
    webhook::delete_all_of_client(&mut transaction, id).await?;
    client_management::delete(&mut transaction, &client).await?;
    Ok(transaction.commit().await?)
}
