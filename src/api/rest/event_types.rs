//! The routes of the catalogue.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::IntoParams;

use super::events::Data;
use super::extract::{Admitted, Name, Parameters};
use super::openapi_types::{self, EventTypeInputs};
use super::paging;
use crate::catalogue::EventType;
use crate::infra::error::{Error, Result};
use crate::scope;

/// List event types
#[utoipa::path(
    get, path = "/api/v1/event-types/", operation_id = "listEventTypes", tag = "events", params(paging::PageParameters),
    responses((status = OK, description = "The organization's catalogue", body = inline(paging::Numbered<openapi_types::EventType>)))
)]
pub async fn list(
    request: Admitted,
    link: paging::Link,
    Parameters(page): Parameters<paging::PageParameters>,
) -> Result<Response> {
    let call = &request.call;
    call.budget.take_turn().await;
    let catalogue = call.caller.organization.catalogue();
    let page = page.paginate(catalogue.list(), &link)?;
    call.budget
        .reserve(2 * page.results.iter().map(|entry| entry.stored_bytes()).sum::<usize>())
        .await?;
    Ok(Json(page).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DefineParameters {
    /// Accept a schema that removes a field, changes its type or stops requiring it.
    #[serde(default)]
    force: bool,
}

/// Define event types
///
/// Adds entries to the catalogue, or replaces those of the same name. Needs `event-types:manage`.
#[utoipa::path(
    post, path = "/api/v1/event-types/", operation_id = "defineEventTypes", tag = "events",
    params(DefineParameters), request_body = EventTypeInputs,
    responses((status = CREATED, description = "The entries as stored", body = inline(Data<openapi_types::EventType>)))
)]
pub async fn define(
    request: Admitted,
    Parameters(given): Parameters<DefineParameters>,
) -> Result<(StatusCode, Json<Data<EventType>>)> {
    let call = &request.call;
    call.caller.require(scope::MANAGE_TYPES)?;
    let inputs = request.one_or_many("types").map_err(Error::InvalidInput)?;
    let types = call.validate_event_types(inputs).await?;
    Ok((
        StatusCode::CREATED,
        Json(Data { data: call.define_event_types(types, given.force).await? }),
    ))
}

/// Delete an event type
///
/// Its events stay, and can still be published. Needs `event-types:manage`.
#[utoipa::path(
    delete, path = "/api/v1/event-types/{name}/", operation_id = "deleteEventType", tag = "events",
    params(("name" = String, Path)), responses((status = NO_CONTENT, description = "Deleted"))
)]
pub async fn delete(Admitted { call, .. }: Admitted, Name(name): Name) -> Result<StatusCode> {
    let was_there = call.delete_event_type(&name).await?;
    if was_there { Ok(StatusCode::NO_CONTENT) } else { Err(Error::NotFound("event type")) }
}
