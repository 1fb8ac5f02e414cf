//! One subscription on one WebSocket, in the `graphql-transport-ws` protocol.

use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{self, Message, http};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};
use url::{Position, Url};

use super::failure::{Failure, Refusal};
use super::terminal::{printable, root_cause};
use crate::event::EventId;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The gateway pings every 12 s, so a longer silence than this means that the connection is lost.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// This id is not a UUID, so the gateway stores no unnamed position for the subscription.
const OPERATION_ID: &str = "1";

/// An event as a feed carries it. The operation must select it under the alias `event`.
#[derive(Deserialize)]
pub struct Received {
    #[serde(rename = "eventId")]
    pub id: EventId,
    #[serde(rename = "data")]
    pub envelope: String,
    pub receipt: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Incoming {
    ConnectionAck,
    Ping,
    Pong,
    Next { payload: Outcome },
    Error { payload: Value },
    Complete,
}

#[derive(Deserialize)]
struct Outcome {
    data: Option<Selection>,
    #[serde(default)]
    errors: Value,
}

#[derive(Deserialize)]
struct Selection {
    event: Received,
}

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// `endpoint` is the http or https URL of `/graphql`, and `operation` is the JSON of the request.
    pub async fn subscribe(endpoint: &Url, token: &str, operation: &str) -> Result<Self, Failure> {
        let scheme = if endpoint.scheme() == "https" { "wss" } else { "ws" };
        let uri = format!("{scheme}://{}", &endpoint[Position::BeforeHost..]);
        let uri: http::Uri = uri.parse().map_err(|cause| disconnected(&cause))?;
        let request = ClientRequestBuilder::new(uri).with_sub_protocol("graphql-transport-ws");
        let connecting = timeout(HANDSHAKE_TIMEOUT, tokio_tungstenite::connect_async(request));
        let connected =
            connecting.await.map_err(|elapsed| Failure::unreachable(endpoint, &elapsed))?;
        let (stream, _) = connected.map_err(|cause| failed_handshake(endpoint, &cause))?;

        let mut socket = Self(stream);
        let credentials = json!({ "Authorization": format!("Bearer {token}") });
        socket.send(json!({ "type": "connection_init", "payload": credentials })).await?;
        while !matches!(socket.receive().await?, Incoming::ConnectionAck) {}
        socket
            .send(format!(r#"{{"type":"subscribe","id":"{OPERATION_ID}","payload":{operation}}}"#))
            .await?;
        Ok(socket)
    }

    pub async fn next(&mut self) -> Result<Received, Failure> {
        let errors = loop {
            match self.receive().await? {
                Incoming::Next { payload } => match payload.data {
                    Some(selection) => return Ok(selection.event),
                    None => break payload.errors,
                },
                Incoming::Error { payload } => break payload,
                Incoming::Complete => break Value::Null,
                Incoming::ConnectionAck | Incoming::Ping | Incoming::Pong => {}
            }
        };
        let ended = || Failure::Disconnected("it ended the subscription".into());
        Err(Refusal::of_graphql(&errors).map_or_else(ended, Failure::from))
    }

    async fn receive(&mut self) -> Result<Incoming, Failure> {
        let text = loop {
            match timeout(SILENCE_LIMIT, self.0.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => break text,
                Ok(Some(Ok(Message::Close(Some(frame))))) => return Err(closed(&frame)),
                Ok(Some(Ok(_))) => {}
                Ok(Some(Err(cause))) => return Err(disconnected(&cause)),
                Ok(None) => return Err(Failure::Disconnected("it closed the socket".into())),
                Err(_) => {
                    return Err(Failure::Disconnected(format!("silent for {SILENCE_LIMIT:?}")));
                }
            }
        };
        let message = serde_json::from_str(&text)?;
        if matches!(message, Incoming::Ping) {
            self.send(json!({ "type": "pong" })).await?;
        }
        Ok(message)
    }

    async fn send(&mut self, message: impl ToString) -> Result<(), Failure> {
        self.0.send(Message::text(message.to_string())).await.map_err(|cause| disconnected(&cause))
    }
}

fn disconnected(cause: &dyn std::error::Error) -> Failure {
    Failure::Disconnected(root_cause(cause))
}

fn failed_handshake(endpoint: &Url, cause: &tungstenite::Error) -> Failure {
    match cause {
        tungstenite::Error::Http(response) => {
            Refusal::of_status(response.status(), "the WebSocket upgrade was refused".into()).into()
        }
        cause => Failure::unreachable(endpoint, cause),
    }
}

fn closed(frame: &CloseFrame) -> Failure {
    let code = u16::from(frame.code);
    let reason = frame.reason.as_str();
    match code {
        4403 => Refusal::new("unauthenticated", format!("the token was refused: {reason}")).into(),
        // These say that we broke the protocol, which trying again would not mend.
        4400 | 4401 | 4406 | 4409 | 4429 => Refusal::new(&code.to_string(), reason.into()).into(),
        _ => Failure::Disconnected(format!("{} ({code})", printable(reason))),
    }
}
