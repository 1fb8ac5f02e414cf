//! The routes that concern many deliveries of one webhook.

use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Admitted, Id};
use crate::infra::error::Result;

#[derive(Serialize, ToSchema)]
pub struct DeadLetterCount {
    count: u64,
}

/// Replay a webhook's dead letters
///
/// They are sent at a steady pace, behind live events.
#[utoipa::path(
    post, path = "/api/v1/webhooks/{id}/replay-dead-letters", operation_id = "replayDeadLetters", tag = "deliveries",
    params(("id" = uuid::Uuid, Path)), responses((status = ACCEPTED, description = "How many were queued", body = DeadLetterCount))
)]
pub async fn replay_dead_letters(
    Admitted { call, .. }: Admitted,
    Id(id): Id,
) -> Result<(StatusCode, Json<DeadLetterCount>)> {
    let count = call.webhooks().replay_dead_letters(id).await?;
    Ok((StatusCode::ACCEPTED, Json(DeadLetterCount { count })))
}

/// Dismiss a webhook's dead letters
///
/// Takes them off the list without sending them.
#[utoipa::path(
    post, path = "/api/v1/webhooks/{id}/dismiss-dead-letters", operation_id = "dismissDeadLetters", tag = "deliveries",
    params(("id" = uuid::Uuid, Path)), responses((status = OK, description = "How many there were", body = DeadLetterCount))
)]
pub async fn dismiss_dead_letters(
    Admitted { call, .. }: Admitted,
    Id(id): Id,
) -> Result<Json<DeadLetterCount>> {
    Ok(Json(DeadLetterCount { count: call.webhooks().dismiss_dead_letters(id).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resend {
    /// Events that arrived at this time or later.
    #[schema(format = DateTime)]
    from: String,
    /// Events that arrived before this time. Default: now.
    #[schema(format = DateTime)]
    to: Option<String>,
}

/// Send a period's events again
///
/// The events that match the webhook are sent at a steady pace, behind live events.
#[utoipa::path(
    post, path = "/api/v1/webhooks/{id}/resend", operation_id = "resendEvents", tag = "deliveries",
    params(("id" = uuid::Uuid, Path)), request_body = Resend, responses((status = ACCEPTED, description = "Queued"))
)]
pub async fn resend(request: Admitted, Id(id): Id) -> Result<StatusCode> {
    let Resend { from, to } = request.object()?;
    request.call.webhooks().resend_events(id, &from, to.as_deref()).await?;
    Ok(StatusCode::ACCEPTED)
}
