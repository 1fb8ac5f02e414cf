//! Upgrades an HTTP request to a WebSocket.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL,
    SEC_WEBSOCKET_VERSION, UPGRADE,
};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::frames::Frames;
use super::message::{Close, Dialect};
use super::socket_budget::SocketBudget;
use crate::api::request;
use crate::api::state::Api;
use crate::api::write_timeout::WriteTimeout;
use crate::infra::error::Error;

pub async fn upgrade(api: Arc<Api>, mut request: Request) -> Response {
    let upgrade = hyper::upgrade::on(&mut request);
    let headers = request.headers();
    let is_valid = request.method() == Method::GET
        && headers.get(SEC_WEBSOCKET_VERSION).is_some_and(|version| version == "13");
    let Some(key) = headers.get(SEC_WEBSOCKET_KEY).filter(|_| is_valid) else {
        let refusal =
            Error::invalid("Upgrade", "needs GET, Sec-WebSocket-Key and Sec-WebSocket-Version: 13");
        return ([(SEC_WEBSOCKET_VERSION, "13")], refusal).into_response();
    };
    let offers =
        headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|value| value.to_str().ok());
    let dialect = Dialect::choose(offers.flat_map(|list| list.split(',')));
    let authorization = request::authorization(headers).map(Box::from);
    let accept = [(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))];
    let (head, _) = request.into_parts();
    let disconnect = CancellationToken::new();
    let address = request::peer(&head).address;
    let entry = api.unidentified_sockets.add(address, disconnect.clone()).await;
    let budget = SocketBudget::unidentified(&api.gateway.resources, address, entry, disconnect);
    api.sockets.spawn(start(api.clone(), upgrade, budget, dialect, authorization));

    let protocol = dialect.map(|dialect| [(SEC_WEBSOCKET_PROTOCOL, dialect.subprotocol())]);
    (
        StatusCode::SWITCHING_PROTOCOLS,
        [(CONNECTION, "upgrade"), (UPGRADE, "websocket")],
        accept,
        protocol,
        (),
    )
        .into_response()
}

async fn start(
    api: Arc<Api>,
    upgrade: OnUpgrade,
    budget: SocketBudget,
    dialect: Option<Dialect>,
    authorization: Option<Box<str>>,
) {
    let Ok(Ok(parts)) = upgrade.await.map(|upgraded| upgraded.downcast::<TokioIo<WriteTimeout>>())
    else {
        return;
    };
    let mut frames = Frames::new(parts.io.into_inner().tcp, parts.read_buf.to_vec()).await;
    match dialect {
        // The connection gets a new task, so that an idle socket does not keep the handshake's memory.
        Some(dialect) => {
            let connection = Connection::new(api.clone(), frames, budget, dialect, authorization);
            api.sockets.spawn(connection.run());
        }
        None => frames.close(Close::new(4406, "Subprotocol not acceptable").into()).await,
    }
}
