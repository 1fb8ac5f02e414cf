//! What an orchestrator and a monitor ask.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::Api;
use crate::db;
use crate::gateway::Gateway;
use crate::metrics::METRICS;
use crate::publish::outbox;

pub(super) fn routes() -> Router<Arc<Api>> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness))
}

async fn readiness(State(api): State<Arc<Api>>) -> (StatusCode, &'static str) {
    match api.gateway.unreadiness() {
        None => (StatusCode::OK, "ready\n"),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    }
}

pub fn metrics_routes(gateway: Arc<Gateway>) -> Router {
    Router::new().route("/metrics", get(metrics)).with_state(gateway)
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    METRICS.ready.set(gateway.unreadiness().is_none().into());
    let backlog = async { outbox::backlog(&mut *gateway.pool.acquire().await?).await };
    // A scrape matters most when the database is away, so it then keeps the last figure.
    if let Ok(rows) = db::within(Duration::from_secs(1), backlog).await {
        METRICS.outbox_backlog.set(rows);
    }
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        METRICS.render(),
    )
}
