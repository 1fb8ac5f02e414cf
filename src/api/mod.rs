//! The doors: HTTP, WebSocket and event streams. Each decodes a request, calls the code behind it and
//! encodes the answer. Nothing else in the crate knows of axum, async-graphql or tungstenite's server.

mod body;
mod error;
mod exchange;
pub mod graphql;
mod health;
mod playground;
pub mod rest;
mod server;
mod socket;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio_util::task::TaskTracker;

pub use health::metrics_routes;
pub use server::{Routes, serve};

use crate::error::Error;
use crate::gateway::Gateway;

/// What every handler shares.
pub struct Api {
    gateway: Arc<Gateway>,
    engine: graphql::Engine,
    /// The tasks of upgraded connections, which the HTTP server no longer sees.
    sockets: TaskTracker,
}

pub fn routes(gateway: Arc<Gateway>, sockets: TaskTracker) -> Router {
    let api = Arc::new(Api { gateway, engine: graphql::Engine::new(), sockets });
    Router::new()
        .route("/graphql", get(graphql::handle).post(graphql::handle))
        .merge(rest::routes(&api))
        .merge(health::routes())
        .merge(playground::routes())
        .fallback(async || Error::NotFound("route"))
        .method_not_allowed_fallback(async || {
            (
                StatusCode::METHOD_NOT_ALLOWED,
                Error::invalid("method", "is not one of those in Allow"),
            )
        })
        .with_state(api)
}
