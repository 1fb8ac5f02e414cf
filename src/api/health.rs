//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::state::Api;
use crate::infra::db::{self, Pool};
use crate::infra::error::Result;
use crate::infra::metrics::METRICS;
use crate::log::remove_expired;
use crate::log::retention_period::Retention;
use crate::maintenance;
use crate::publish::outbox;
use crate::service::Gateway;

pub(super) fn routes() -> Router<Arc<Api>> {
    Router::new().route("/healthz", get(liveness)).route("/readyz", get(readiness))
}

/// The routes that a node serves while it is starting, which can take long if a migration has to wait.
pub(super) fn routes_while_starting() -> Router {
    Router::new()
        .route("/healthz", get(liveness))
        .route("/readyz", get(async || (StatusCode::SERVICE_UNAVAILABLE, "starting\n")))
}

async fn liveness() -> &'static str {
    "ok\n"
}

async fn readiness(State(api): State<Arc<Api>>) -> (StatusCode, &'static str) {
    match api.gateway.why_not_ready() {
        None => (StatusCode::OK, "ready\n"),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    }
}

pub fn metrics_routes(gateway: Arc<Gateway>) -> Router {
    Router::new().route("/metrics", get(metrics)).with_state(gateway)
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    METRICS.ready.set(gateway.why_not_ready().is_none().into());
    let memory = &gateway.resources.memory;
    METRICS.memory_budget_bytes.set(memory.capacity() as i64);
    METRICS.memory_reserved_bytes.set(memory.reserved() as i64);
    // Metrics matter most during an outage. So if the database does not answer, the scrape still succeeds,
    // with the values that were read last.
    let _ = db::within(Duration::from_secs(1), update_database_metrics(&gateway.pool)).await;
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        METRICS.render(),
    )
}

/// Updates the metrics that come from the database, which are the same on every node.
async fn update_database_metrics(pool: &Pool) -> Result<()> {
    let db = &mut *pool.acquire().await?;
    for job in maintenance::status(db).await? {
        let succeeded_at = job.succeeded_at.map_or(0, |at| at.timestamp());
        METRICS.maintenance_succeeded_at.get_or_create(&[("task", job.name)]).set(succeeded_at);
    }
    METRICS.retention_seconds.set(Retention::load(db).await?.period().as_secs() as i64);
    let oldest = remove_expired::oldest_event_age(db).await?;
    METRICS.oldest_event_age_seconds.set(oldest.map_or(0, |age| age.num_seconds()));
    METRICS.outbox_backlog.set(outbox::backlog(db).await?);
    Ok(())
}
