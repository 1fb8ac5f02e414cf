//! The routes of the caller's named consumers.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::events::Data;
use super::extract::{Admitted, Name, Parameters};
use super::paging;
use crate::infra::error::Result;

/// A named position on one feed.
#[derive(Serialize, ToSchema)]
pub struct Consumer {
    name: String,
    /// The user whose feed it reads. If this and `group_id` are null, it reads all that the token may see.
    user_id: Option<String>,
    group_id: Option<String>,
    /// The last event acknowledged, or where the consumer started.
    cursor: Uuid,
    /// How many matching events lie after the cursor, counted up to 1,000.
    pending: usize,
    /// Age of the oldest of those; 0 when there is none.
    lag_seconds: i64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct ListParameters {
    /// Only those of this name.
    name: Option<String>,
    /// The last name of the previous page.
    after: Option<String>,
    /// A page ends with all the consumers of its last name.
    #[param(value_type = Option<i32>, minimum = 1, maximum = 500, default = 100)]
    limit: Option<String>,
}

/// List consumers
#[utoipa::path(
    get, path = "/api/v1/consumers/", operation_id = "listConsumers", tag = "consumers", params(ListParameters),
    responses((status = OK, description = "The caller's own, by name", body = inline(Data<Consumer>)))
)]
pub async fn list(
    Admitted { call, .. }: Admitted,
    Parameters(given): Parameters<ListParameters>,
) -> Result<Json<Data<Consumer>>> {
    let limit = paging::limit(given.limit.as_deref())?;
    let mut data = Vec::new();
    for stored in call.consumers(given.name.as_deref(), given.after.as_deref(), limit).await? {
        let backlog = call.backlog(&stored).await?;
        data.push(Consumer {
            name: stored.consumer.name,
            user_id: stored.consumer.target.user_id,
            group_id: stored.consumer.target.group_id,
            cursor: stored.cursor.into(),
            pending: backlog.count,
            lag_seconds: backlog.lag().num_seconds(),
        });
    }
    Ok(Json(Data { data }))
}

#[derive(Serialize, ToSchema)]
pub struct Deleted {
    /// How many positions had the name.
    deleted: usize,
}

/// Delete a consumer
#[utoipa::path(
    delete, path = "/api/v1/consumers/{name}/", operation_id = "deleteConsumer", tag = "consumers",
    params(("name" = String, Path)),
    responses((status = OK, description = "The caller's positions of this name are forgotten", body = Deleted))
)]
pub async fn delete(Admitted { call, .. }: Admitted, Name(name): Name) -> Result<Json<Deleted>> {
    Ok(Json(Deleted { deleted: call.delete_consumer(&name).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    /// The `receipt` of a page or a message.
    receipt: String,
}

/// Acknowledge events
///
/// Moves one of the caller's consumers up to the receipt, and never back. It does not count against the rate limit.
#[utoipa::path(
    post, path = "/api/v1/acknowledge", operation_id = "acknowledge", tag = "consumers", request_body = Acknowledgement,
    responses((status = NO_CONTENT, description = "Committed"))
)]
pub async fn acknowledge(request: Admitted) -> Result<StatusCode> {
    let Acknowledgement { receipt } = request.object()?;
    request.call.acknowledge(&receipt).await.map(|()| StatusCode::NO_CONTENT)
}
