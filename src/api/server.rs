//! The accept loop. It is ours so that a WebSocket can take its TCP stream back from hyper whole.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD,
};
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::error::Error;

/// Also ends idle connections, so it is longer than the 60 s for which load balancers keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const START_TIMEOUT: Duration = Duration::from_secs(2);

/// The connection that a request came on.
#[derive(Clone)]
pub(super) struct Peer {
    pub address: IpAddr,
    /// Drops the connection, whatever it has yet to write.
    pub hangup: CancellationToken,
}

/// A server's routes. They are set once the node has started.
pub type Routes = Arc<SetOnce<Router>>;

/// Serves until `stop`, then answers the requests in flight.
pub async fn serve(listener: TcpListener, routes: Routes, stop: CancellationToken) {
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                drop(connections.spawn(connect(stream, peer, routes.clone(), stop.clone())))
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

async fn connect(stream: TcpStream, peer: SocketAddr, routes: Routes, stop: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let peer = Peer { address: peer.ip(), hangup: CancellationToken::new() };
    let service = service_fn(|request| respond(routes.clone(), request, peer.clone()));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    // A connection's errors are its client's: a reset, a timeout or bad HTTP.
    let serve = async {
        if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    };
    peer.hangup.run_until_cancelled(serve).await;
}

/// No cookie is ever read, so any origin may call.
async fn respond(
    routes: Routes,
    mut request: Request<Incoming>,
    peer: Peer,
) -> Result<Response, Infallible> {
    let is_preflight = request.method() == Method::OPTIONS
        && request.headers().contains_key(ACCESS_CONTROL_REQUEST_METHOD);
    let mut response = if is_preflight {
        preflight(request.headers())
    } else {
        super::rest::normalize(request.uri_mut());
        request.extensions_mut().insert(peer);
        match routes.get() {
            Some(routes) => routes.clone().oneshot(request).await?,
            None => Box::pin(while_starting(routes).oneshot(request)).await?,
        }
    };
    let headers = response.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    Ok(response)
}

/// Probes are answered at once. Any other request waits a little, since most starts are quick.
fn while_starting(routes: Routes) -> Router {
    super::health::routes_while_starting().fallback(async move |request: axum::extract::Request| {
        match tokio::time::timeout(START_TIMEOUT, routes.wait()).await {
            Ok(routes) => routes.clone().oneshot(request).await.into_response(),
            Err(_) => Error::Unavailable("This node is starting.").into_response(),
        }
    })
}

fn preflight(request: &HeaderMap) -> Response {
    let asked = request.get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let headers = [
        (ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, PATCH, DELETE")),
        (
            ACCESS_CONTROL_ALLOW_HEADERS,
            asked.unwrap_or(HeaderValue::from_static("authorization, content-type")),
        ),
        (ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("86400")),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}
