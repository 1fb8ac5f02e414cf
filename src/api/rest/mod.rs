//! The REST API and the token endpoint: thin doors to the code behind GraphQL.

mod deliveries;
mod events;
mod extract;
mod openapi;
mod paging;
mod token;
mod webhooks;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use chrono::{DateTime, SecondsFormat, Utc};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use openapi::document;

use super::exchange::{Change, IDEMPOTENCY_KEY};
use super::{Api, body, exchange};
use crate::error::Result;
use crate::gateway::Call;
use crate::idempotency::Safeguard;

/// The routes that need a token. The OpenAPI document is made from this same list.
fn protected() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(events::publish))
        .routes(routes!(events::replay))
        .routes(routes!(events::list_types, events::define_types))
        .routes(routes!(webhooks::list, webhooks::create))
        .routes(routes!(webhooks::read, webhooks::update, webhooks::delete))
        .routes(routes!(webhooks::rotate_secret))
        .routes(routes!(deliveries::ping))
        .routes(routes!(deliveries::list))
        .routes(routes!(deliveries::list_dead_letters))
        .routes(routes!(deliveries::replay))
}

fn open() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(token::issue)).routes(routes!(openapi::serve))
}

pub(super) fn routes(api: &Arc<Api>) -> Router<Arc<Api>> {
    protected().route_layer(from_fn_with_state(api.clone(), admit)).merge(open()).into()
}

/// REST writes UTC as `+00:00`.
fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, false)
}

/// Authenticates a request and gives its handler the [`Call`] and the whole body.
async fn admit(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response> {
    let (head, content) = request.into_parts();
    let call = match api.gateway.admit(exchange::authorization(&head.headers)).await {
        Ok((_, grant)) => Call::new(api.gateway.clone(), grant.into()),
        Err(error) => {
            body::discard(content);
            return Err(error);
        }
    };
    let bytes = body::read(content, body::MAX_BYTES).await?;
    let run = |mut head: Parts, call| {
        head.extensions.insert(extract::Admitted { call, body: bytes.clone() });
        next.run(Request::from_parts(head, Default::default()))
    };
    if head.method.is_safe() {
        return exchange::while_reachable(&api.gateway.tail, run(head, call.into())).await;
    }
    let (path, key) = (
        head.uri.path(),
        head.headers.get(IDEMPOTENCY_KEY).filter(|_| head.method == Method::POST),
    );
    let safeguard = if path == "/api/v1/events/" { Safeguard::Log } else { Safeguard::Transaction };
    Change::new(call, key, [path.as_bytes(), &bytes], safeguard)?.run(|call| run(head, call)).await
}

/// Rewrites a path to the spelling that is routed: with or without its trailing slash, and with
/// `/api/webhooks/` standing for `/api/v1/webhooks/`.
pub(super) fn normalize(uri: &mut Uri) {
    const WITHOUT_SLASH: [&str; 6] =
        ["/graphql", "/openapi.json", "/list", "/replay", "/ping", "/rotate-secret"];
    let path = uri.path();
    if !["/api/", "/o/", "/graphql"].iter().any(|prefix| path.starts_with(prefix)) {
        return;
    }
    let bare = path.strip_suffix('/').unwrap_or(path);
    let slash = if WITHOUT_SLASH.iter().any(|ending| bare.ends_with(ending)) { "" } else { "/" };
    let (prefix, rest) = bare
        .strip_prefix("/api")
        .filter(|rest| rest.starts_with("/webhooks"))
        .map_or(("", bare), |rest| ("/api/v1", rest));
    if !prefix.is_empty() || bare.len() + slash.len() != path.len() {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(normal) = format!("{prefix}{rest}{slash}{query}").parse() {
            *uri = normal;
        }
    }
}
