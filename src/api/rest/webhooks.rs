//! The routes that manage webhooks.

use axum::Json;
use axum::http::StatusCode;
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::extract::{Admitted, Id, Parameters, with_rest_field_name};
use super::paging::{Link, Numbered, PageParameters};
use super::{openapi_types, timestamp};
use crate::event::Conditions;
use crate::infra::error::{Error, Result};
use crate::service::Call;
use crate::webhook::{self, Health, OrderKey, RetryPolicy, Rotated};

/// An endpoint that is sent events.
#[derive(Serialize, ToSchema)]
pub struct Webhook {
    id: Uuid,
    url: String,
    description: Option<String>,
    active: bool,
    /// Set when the gateway paused it.
    paused_reason: Option<String>,
    types: Vec<String>,
    devices: Vec<String>,
    groups: Vec<String>,
    #[serde(rename = "where")]
    #[schema(value_type = Vec<openapi_types::Condition>)]
    conditions: Conditions,
    #[schema(value_type = openapi_types::RetryPolicy)]
    retry_policy: RetryPolicy,
    max_retries: usize,
    /// The waits in seconds that the policy comes to.
    retry_schedule: Vec<i32>,
    max_concurrency: i32,
    rate_per_second: Option<i32>,
    #[schema(value_type = openapi_types::OrderKey)]
    order_by: OrderKey,
    header_names: Vec<String>,
    #[schema(value_type = openapi_types::WebhookHealth)]
    health: Health,
    /// When a held webhook is tried next.
    #[schema(format = DateTime)]
    held_until: Option<String>,
    /// Counted up to 10,000.
    dead_letter_count: i64,
    /// Until then the previous secret signs too.
    #[schema(format = DateTime)]
    overlap_ends_at: Option<String>,
    /// Age of the oldest event that waits for its first attempt.
    lag_seconds: i64,
    #[schema(format = DateTime)]
    last_success_at: Option<String>,
    /// Set when retention removed events before they were sent.
    #[schema(format = DateTime)]
    missed_events_before: Option<String>,
    version: i32,
    #[schema(format = DateTime)]
    created_at: String,
}

impl Webhook {
    /// `rate_limited` would tell the caller that nothing was changed, so this fails as `unavailable` instead.
    async fn of_changed(call: &Call, stored: webhook::Webhook) -> Result<Self> {
        Self::of(call, stored).await.map_err(|error| match error {
            Error::OverBudget(_) => Error::Unavailable("There was no memory for the reply."),
            other => other,
        })
    }

    async fn of(call: &Call, stored: webhook::Webhook) -> Result<Self> {
        // For the copy that is made here, and for its JSON.
        call.budget.reserve(2 * stored.memory_bytes()).await?;
        Ok(Self {
            lag_seconds: call.webhooks().lag_seconds(&stored).await?,
            dead_letter_count: call.webhooks().dead_letter_count(&stored).await?,
            active: stored.is_active(),
            health: stored.health(),
            held_until: stored.held_until().map(timestamp::format),
            overlap_ends_at: stored.secrets.overlap_ends_at().map(timestamp::format),
            types: stored.filter.types.to_vec(),
            devices: stored.filter.devices.to_vec(),
            groups: stored.filter.groups.to_vec(),
            max_retries: stored.retry_schedule.len(),
            last_success_at: stored.last_success_at.map(timestamp::format),
            missed_events_before: stored.missed_events_before.map(timestamp::format),
            created_at: timestamp::format(stored.created_at),
            conditions: stored.filter.conditions,
            id: stored.id,
            url: stored.url,
            description: stored.description,
            paused_reason: stored.paused_reason,
            retry_policy: stored.retry_policy,
            retry_schedule: stored.retry_schedule,
            max_concurrency: stored.max_concurrency,
            rate_per_second: stored.rate_per_second,
            order_by: stored.order_by,
            header_names: stored.headers.names,
            version: stored.version,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub struct WebhookWithSecret {
    #[serde(flatten)]
    webhook: Webhook,
    /// The key of both signatures. It is shown only here.
    secret: String,
}

impl WebhookWithSecret {
    async fn of(call: &Call, Rotated { webhook, secret }: Rotated) -> Result<Json<Self>> {
        let webhook = Webhook::of_changed(call, webhook).await?;
        Ok(Json(Self { webhook, secret: secret.expose().into() }))
    }
}

/// List webhooks
///
/// Like every webhook route, it needs `webhooks:manage` and covers the calling client's own.
#[utoipa::path(
    get, path = "/api/v1/webhooks/", operation_id = "listWebhooks", tag = "webhooks", params(PageParameters),
    responses((status = OK, description = "Oldest first", body = inline(Numbered<Webhook>)))
)]
pub async fn list(
    Admitted { call, .. }: Admitted,
    link: Link,
    Parameters(page): Parameters<PageParameters>,
) -> Result<Json<Numbered<Webhook>>> {
    let Numbered { count, total_pages, next, previous, results } =
        page.paginate(call.webhooks().list().await?, &link)?;
    let results =
        try_join_all(results.into_iter().map(|stored| Webhook::of(&call, stored))).await?;
    Ok(Json(Numbered { count, total_pages, next, previous, results }))
}

/// Create a webhook
#[utoipa::path(
    post, path = "/api/v1/webhooks/", operation_id = "createWebhook", tag = "webhooks", request_body = openapi_types::WebhookSettings,
    responses(
        (status = CREATED, description = "The webhook and its secret", body = WebhookWithSecret),
        (status = GONE, description = "Events after `since` are past retention", body = crate::api::error::ErrorBody),
    )
)]
pub async fn create(request: Admitted) -> Result<(StatusCode, Json<WebhookWithSecret>)> {
    let created =
        request.call.webhooks().create(request.object()?).await.map_err(with_rest_field_name)?;
    Ok((StatusCode::CREATED, WebhookWithSecret::of(&request.call, created).await?))
}

/// Read a webhook
#[utoipa::path(
    get, path = "/api/v1/webhooks/{id}/", operation_id = "getWebhook", tag = "webhooks", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The webhook", body = Webhook))
)]
pub async fn read(Admitted { call, .. }: Admitted, Id(id): Id) -> Result<Json<Webhook>> {
    Webhook::of(&call, call.webhooks().get(id).await?).await.map(Json)
}

/// Change a webhook
#[utoipa::path(
    patch, path = "/api/v1/webhooks/{id}/", operation_id = "updateWebhook", tag = "webhooks",
    params(("id" = Uuid, Path)), request_body = openapi_types::WebhookSettings,
    responses((status = OK, description = "The webhook as it now is", body = Webhook))
)]
pub async fn update(request: Admitted, Id(id): Id) -> Result<Json<Webhook>> {
    let call = &request.call;
    let updated =
        call.webhooks().update(id, request.object()?).await.map_err(with_rest_field_name)?;
    Webhook::of_changed(call, updated).await.map(Json)
}

/// Delete a webhook
#[utoipa::path(
    delete, path = "/api/v1/webhooks/{id}/", operation_id = "deleteWebhook", tag = "webhooks",
    params(("id" = Uuid, Path)), responses((status = NO_CONTENT, description = "Deleted, with its deliveries"))
)]
pub async fn delete(Admitted { call, .. }: Admitted, Id(id): Id) -> Result<StatusCode> {
    call.webhooks().delete(id).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// How long the old secret signs too, up to 7 days. With 0, every earlier secret stops at once.
    #[serde(default)]
    overlap_seconds: i32,
}

/// Rotate a webhook's secret
#[utoipa::path(
    post, path = "/api/v1/webhooks/{id}/rotate-secret", operation_id = "rotateWebhookSecret", tag = "webhooks",
    params(("id" = Uuid, Path)), request_body = Option<Rotation>,
    responses((status = OK, description = "The webhook and its new secret", body = WebhookWithSecret))
)]
pub async fn rotate_secret(request: Admitted, Id(id): Id) -> Result<Json<WebhookWithSecret>> {
    let Rotation { overlap_seconds } = request.object()?;
    let call = &request.call;
    let rotated =
        call.webhooks().rotate_secret(id, overlap_seconds).await.map_err(with_rest_field_name)?;
    WebhookWithSecret::of(call, rotated).await
}
