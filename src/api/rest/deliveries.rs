//! The routes for deliveries: listing them, pings and redelivery.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::extract::{Admitted, Id, Parameters};
use super::paging::{self, Link};
use super::{openapi_types, timestamp};
use crate::infra::error::{Error, Result};
use crate::webhook::delivery::{self, Status};
use crate::webhook::{self, DeliveryStart};

/// One event's way to one webhook. It never holds the payload.
#[derive(Serialize, ToSchema)]
pub struct Delivery {
    id: Uuid,
    webhook_id: Uuid,
    event_id: Uuid,
    event_type: String,
    #[schema(value_type = openapi_types::DeliveryStatus)]
    status: Status,
    attempt_count: i32,
    #[schema(format = DateTime)]
    next_attempt_at: Option<String>,
    attempts: Vec<Attempt>,
}

#[derive(Serialize, ToSchema)]
struct Attempt {
    number: i32,
    #[schema(format = DateTime)]
    at: String,
    duration_ms: i32,
    response_status: Option<u16>,
    /// Cut to 256 characters, like `error`.
    response_body: Option<String>,
    error: Option<String>,
}

impl From<delivery::Delivery> for Delivery {
    fn from(stored: delivery::Delivery) -> Self {
        let attempt = |attempt| {
            let delivery::Attempt {
                number,
                at,
                duration_ms,
                response_status,
                response_body,
                error,
            } = attempt;
            Attempt {
                number,
                at: timestamp::format(at),
                duration_ms,
                response_status,
                response_body,
                error,
            }
        };
        let delivery::Delivery { id, webhook_id, event_type, status, attempt_count, .. } = stored;
        let event_id = stored.event_id.into();
        let next_attempt_at = stored.next_attempt_at.map(timestamp::format);
        let attempts = stored.attempts.into_iter().map(attempt).collect();
        Self {
            id,
            webhook_id,
            event_id,
            event_type,
            status,
            attempt_count,
            next_attempt_at,
            attempts,
        }
    }
}

/// A page by cursor, newest first.
#[derive(Serialize, ToSchema)]
pub struct DeliveryPage {
    next: Option<String>,
    previous: Option<String>,
    results: Vec<Delivery>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Default: all of the client's webhooks.
    webhook_id: Option<Uuid>,
    event_id: Option<Uuid>,
    /// Opaque: follow `next` or `previous`.
    cursor: Option<String>,
    #[param(value_type = Option<i32>, minimum = 1, maximum = 500, default = 100)]
    page_size: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatusFilter {
    #[param(inline)]
    #[param(value_type = Option<openapi_types::DeliveryStatus>)]
    status: Option<Status>,
}

/// List deliveries
#[utoipa::path(
    get, path = "/api/v1/webhooks/deliveries/", operation_id = "listDeliveries", tag = "deliveries",
    params(Listing, StatusFilter), responses((status = OK, description = "Newest first", body = DeliveryPage))
)]
pub async fn list(
    Admitted { call, .. }: Admitted,
    link: Link,
    Parameters(parameters): Parameters<Listing>,
    Parameters(StatusFilter { status }): Parameters<StatusFilter>,
) -> Result<Json<DeliveryPage>> {
    let start = parameters.cursor.as_deref().map_or(Ok(DeliveryStart::Newest), parse_cursor)?;
    let event_id = parameters.event_id.map(Into::into);
    let limit = paging::limit(parameters.page_size.as_deref())?;
    let query = webhook::DeliveryQuery {
        webhook_id: parameters.webhook_id,
        event_id,
        status,
        start,
        limit,
    };
    let webhook::DeliveryList { deliveries, has_more } = call.webhooks().deliveries(query).await?;

    let (has_older, has_newer) = match start {
        DeliveryStart::Newest => (has_more, false),
        DeliveryStart::After(_) => (has_more, true),
        DeliveryStart::Before(_) => (true, has_more),
    };
    let link_to = |direction: &str, edge: &delivery::Delivery| {
        link.with("cursor", &format!("{direction}.{}", edge.id))
    };
    Ok(Json(DeliveryPage {
        next: deliveries.last().filter(|_| has_older).map(|edge| link_to("after", edge)),
        previous: deliveries.first().filter(|_| has_newer).map(|edge| link_to("before", edge)),
        results: deliveries.into_iter().map(Into::into).collect(),
    }))
}

fn parse_cursor(text: &str) -> Result<DeliveryStart> {
    match text.split_once('.').map(|(direction, id)| (direction, id.parse())) {
        Some(("after", Ok(id))) => Ok(DeliveryStart::After(id)),
        Some(("before", Ok(id))) => Ok(DeliveryStart::Before(id)),
        _ => Err(Error::InvalidCursor("cursor must come from a `next` or `previous` link.".into())),
    }
}

/// List dead letters
///
/// Deliveries whose retries are exhausted.
#[utoipa::path(
    get, path = "/api/v1/webhooks/dead-letter/list", operation_id = "listDeadLetters", tag = "deliveries",
    params(Listing), responses((status = OK, description = "Newest first", body = DeliveryPage))
)]
pub async fn list_dead_letters(
    request: Admitted,
    link: Link,
    parameters: Parameters<Listing>,
) -> Result<Json<DeliveryPage>> {
    list(request, link, parameters, Parameters(StatusFilter { status: Some(Status::Exhausted) }))
        .await
}

/// Replay a delivery
///
/// Makes one more attempt at a failed, exhausted or dismissed delivery, with the same bytes.
#[utoipa::path(
    post, path = "/api/v1/webhooks/deliveries/{id}/replay", operation_id = "replayDelivery", tag = "deliveries",
    params(("id" = Uuid, Path)), responses((status = ACCEPTED, description = "Queued", body = Delivery))
)]
pub async fn replay(
    Admitted { call, .. }: Admitted,
    Id(id): Id,
) -> Result<(StatusCode, Json<Delivery>)> {
    Ok((StatusCode::ACCEPTED, Json(call.webhooks().replay_delivery(id).await?.into())))
}

/// Ping a webhook
///
/// Sends a `ping` event to this webhook alone, whatever its filters.
#[utoipa::path(
    post, path = "/api/v1/webhooks/{id}/ping", operation_id = "pingWebhook", tag = "webhooks",
    params(("id" = Uuid, Path)), responses((status = ACCEPTED, description = "Queued", body = Delivery))
)]
pub async fn ping(
    Admitted { call, .. }: Admitted,
    Id(id): Id,
) -> Result<(StatusCode, Json<Delivery>)> {
    Ok((StatusCode::ACCEPTED, Json(call.webhooks().ping(id).await?.into())))
}
