//! Publishing, replay and the catalogue.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Admitted, Parameters};
use super::openapi_types::{self, EventInputs, EventTypeInputs, OutboundPage};
use super::paging;
use crate::api::error::ErrorBody;
use crate::catalogue::EventType;
use crate::event::{Filter, Route};
use crate::infra::error::{Error, Result};
use crate::log::Published;
use crate::replay::{self, Start};
use crate::scope;

#[derive(Serialize, ToSchema)]
pub struct Data<T> {
    data: Vec<T>,
}

/// Publish events
///
/// One event or an array of up to 1,000: all or none, in the order given. Needs `events:publish`.
#[utoipa::path(
    post, path = "/api/v1/events/", operation_id = "publishEvents", tag = "events", request_body = EventInputs,
    responses((status = CREATED, description = "Committed", body = inline(Data<openapi_types::Published>)))
)]
pub async fn publish(request: Admitted) -> Result<(StatusCode, Json<Data<Published>>)> {
    request.call.caller.require(scope::PUBLISH)?;
    let inputs = request.one_or_many("events").map_err(Error::InvalidEvent)?;
    Ok((StatusCode::CREATED, Json(Data { data: request.call.publish(inputs).await? })))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReplayParameters {
    /// Start after this cursor. Default: at the oldest event kept.
    #[param(format = Uuid)]
    since: Option<String>,
    /// Event names, `prefix.*` or `*`, separated by commas.
    types: Option<String>,
    #[param(value_type = Option<i32>, minimum = 1, maximum = 500, default = 100)]
    limit: Option<String>,
}

/// Replay events
///
/// The same bytes that the client's webhooks are sent, under the union of their filters.
#[utoipa::path(
    get, path = "/api/v1/partner/outbound-events/", operation_id = "replayEvents", tag = "events",
    params(ReplayParameters),
    responses(
        (status = OK, description = "A page, in id order", body = OutboundPage),
        (status = GONE, description = "Events after `since` are past retention", body = ErrorBody),
    )
)]
pub async fn replay(
    request: Admitted,
    Parameters(given): Parameters<ReplayParameters>,
) -> Result<impl IntoResponse> {
    let call = &request.call;
    let start = Start::since(given.since.as_deref())?;
    let limit = paging::limit(given.limit.as_deref())?;
    let types =
        given.types.map(|list| list.split(',').map(|name| name.trim().to_owned()).collect());
    let filter = Filter::of_reader(types, None)?;
    let webhook_filters = call.webhook_filters().await?;
    let admits = |event: &Route| {
        filter.admits(event)
            && (webhook_filters.is_empty()
                || webhook_filters.iter().any(|filter| filter.admits(event)))
    };
    let query = replay::Query { start, limit, feeds: &[], admits: &admits };
    let page = replay::page(&call.gateway.history, &call.caller, query).await?;

    // The JSON is built without serde, so that each envelope is sent exactly as it was stored.
    let bytes = 256 + page.events.iter().map(|event| event.envelope.len() + 1).sum::<usize>();
    call.budget.reserve(bytes).await?;
    let mut body = String::with_capacity(bytes);
    body.push_str(r#"{"data":["#);
    for (index, event) in page.events.iter().enumerate() {
        body.extend([
            if index == 0 { "" } else { "," },
            &call.caller.format_envelope(&event.envelope),
        ]);
    }
    let next = json!(page.next_cursor());
    let has_more = page.has_more;
    let resume = page.resume_cursor;
    body +=
        &format!(r#"],"next_cursor":{next},"has_more":{has_more},"resume_cursor":"{resume}"}}"#);
    Ok(([(CONTENT_TYPE, "application/json")], body))
}

/// List event types
#[utoipa::path(
    get, path = "/api/v1/event-types/", operation_id = "listEventTypes", tag = "events", params(paging::PageParameters),
    responses((status = OK, description = "The organization's catalogue", body = inline(paging::Numbered<openapi_types::EventType>)))
)]
pub async fn list_types(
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

/// Define event types
///
/// Adds entries to the catalogue, or replaces those of the same name. Needs `event-types:manage`.
#[utoipa::path(
    post, path = "/api/v1/event-types/", operation_id = "defineEventTypes", tag = "events",
    request_body = EventTypeInputs,
    responses((status = CREATED, description = "The entries as stored", body = inline(Data<openapi_types::EventType>)))
)]
pub async fn define_types(request: Admitted) -> Result<(StatusCode, Json<Data<EventType>>)> {
    let call = &request.call;
    call.caller.require(scope::MANAGE_TYPES)?;
    let inputs = request.one_or_many("types").map_err(Error::InvalidInput)?;
    let types = call.validate_event_types(inputs)?;
    Ok((StatusCode::CREATED, Json(Data { data: call.define_event_types(types).await? })))
}
