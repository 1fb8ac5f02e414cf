//! Which handler serves which path.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio_util::task::TaskTracker;

use super::graphql::Engine;
use super::state::Api;
use super::unidentified::Unidentified;
use super::{health, playground, rest, transport};
use crate::infra::error::Error;
use crate::service::Gateway;

pub fn routes(gateway: Arc<Gateway>, sockets: TaskTracker) -> Router {
    let unidentified_sockets = Unidentified::new(gateway.resources.unidentified_sockets);
    let api = Arc::new(Api { gateway, engine: Engine::new(), sockets, unidentified_sockets });
    Router::new()
        .route("/graphql", get(transport::handle).post(transport::handle))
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
