//! The status and the stable code of every error, and its REST shape.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::error::Error;
use crate::event::EventId;

pub fn classify(error: &Error) -> (StatusCode, &'static str) {
    match error {
        Error::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, "unauthenticated"),
        Error::Suspended => (StatusCode::FORBIDDEN, "partner_suspended"),
        Error::InsufficientScope(_) => (StatusCode::FORBIDDEN, "insufficient_scope"),
        Error::BackendOnly => (StatusCode::FORBIDDEN, "scope_not_available"),
        Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
        Error::InvalidEvent(_) => (StatusCode::BAD_REQUEST, "invalid_event"),
        Error::InvalidInput(_) => (StatusCode::BAD_REQUEST, "invalid_input"),
        Error::InvalidCursor(_) => (StatusCode::BAD_REQUEST, "invalid_cursor"),
        Error::InvalidLimit => (StatusCode::BAD_REQUEST, "invalid_limit"),
        Error::InvalidFilter(_) => (StatusCode::BAD_REQUEST, "invalid_filter"),
        Error::InvalidWebhookUrl(_) => (StatusCode::BAD_REQUEST, "WEBHOOK_URL_INVALID"),
        Error::CursorExpired { .. } => (StatusCode::GONE, "cursor_expired"),
        Error::Conflict(_) => (StatusCode::CONFLICT, "conflict"),
        Error::VersionConflict { .. } => (StatusCode::CONFLICT, "version_conflict"),
        Error::IdempotencyKeyReuse => (StatusCode::CONFLICT, "idempotency_key_reuse"),
        Error::RateLimited { .. } => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
        Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        Error::Database(_) if error.is_internal() => {
            (StatusCode::INTERNAL_SERVER_ERROR, "internal_error")
        }
        Error::Unavailable(_) | Error::ReadOnly | Error::Database(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, "unavailable")
        }
    }
}

/// What the caller is told. The database's own words go to the log instead.
pub fn message(error: &Error) -> String {
    if error.is_internal() {
        tracing::error!(%error, "a call failed");
        return "The gateway failed on this call; its log has the cause.".into();
    }
    if let Error::Database(_) = error {
        tracing::warn!(%error, "a call failed");
        return "The database is unavailable; try again.".into();
    }
    error.to_string()
}

pub fn retry_after_seconds(error: &Error) -> Option<u64> {
    match error {
        Error::RateLimited { retry_after } => Some(retry_after.as_secs() + 1),
        passing => passing.is_passing().then_some(1),
    }
}

pub fn oldest_available_cursor(error: &Error) -> Option<EventId> {
    if let Error::CursorExpired { oldest_available } = error {
        Some(*oldest_available)
    } else {
        None
    }
}

pub fn headers(error: &Error) -> HeaderMap {
    let challenge =
        matches!(error, Error::Unauthenticated(_)).then_some(HeaderValue::from_static("Bearer"));
    let wait = retry_after_seconds(error).map(|seconds| (RETRY_AFTER, seconds.into()));
    wait.into_iter().chain(challenge.map(|value| (WWW_AUTHENTICATE, value))).collect()
}

/// An error, in two shapes at once: flat, and nested under `error`.
#[derive(Serialize, utoipa::ToSchema)]
pub struct ErrorBody {
    code: &'static str,
    detail: String,
    #[schema(inline)]
    error: Nested,
}

#[derive(Serialize, utoipa::ToSchema)]
struct Nested {
    code: &'static str,
    message: String,
    /// With `cursor_expired`: a cursor that skips nothing more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Uuid>)]
    oldest_available_cursor: Option<EventId>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let ((status, code), message) = (classify(&self), message(&self));
        let oldest_available_cursor = oldest_available_cursor(&self);
        let body = ErrorBody {
            code,
            detail: message.clone(),
            error: Nested { code, message, oldest_available_cursor },
        };
        (status, headers(&self), Json(body)).into_response()
    }
}
