use axum::http::HeaderName;
use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::{Caller, DEADLINE, Value, json, text};

/// A raw client: it sends what it is told to, and reads only when asked.
pub struct Socket {
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
    /// Whether reading answers the server's `ping` messages, as the stock client does.
    pub confirms: bool,
}

impl Socket {
    pub async fn try_open(caller: &Caller, headers: &[(&'static str, &str)]) -> Option<Self> {
        let mut request = format!("ws://{}/graphql", caller.address).into_client_request().unwrap();
        request.headers_mut().extend(
            headers
                .iter()
                .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())),
        );
        let (stream, _) = connect_async_with_config(request, None, true).await.ok()?;
        Some(Self { stream, confirms: true })
    }

    /// Upgraded, with nothing sent yet.
    pub async fn open(caller: &Caller, protocols: &str) -> Self {
        Self::try_open(caller, &[("sec-websocket-protocol", protocols)]).await.unwrap()
    }

    pub async fn connect(caller: &Caller) -> Self {
        let mut socket = Self::open(caller, "graphql-transport-ws").await;
        assert_eq!(socket.init(caller).await.unwrap()["type"], "connection_ack");
        socket
    }

    /// Sends `connection_init` and returns the answer.
    pub async fn init(&mut self, caller: &Caller) -> Result<Value, u16> {
        let bearer = format!("Bearer {}", caller.token.as_deref().unwrap_or_default());
        self.send(json!({"type": "connection_init", "payload": {"Authorization": bearer}})).await;
        self.receive().await
    }

    /// Connected, and subscribed to `field` under the id `1`.
    pub async fn subscribed(caller: &Caller, field: &str) -> Self {
        let mut socket = Self::connect(caller).await;
        socket.subscribe("1", field).await;
        socket
    }

    pub async fn send(&mut self, message: Value) {
        self.send_frame(Message::text(message.to_string())).await;
    }

    /// A socket that has closed says so on the next read.
    pub async fn send_frame(&mut self, frame: Message) {
        let _ = self.stream.send(frame).await;
    }

    pub async fn start(&mut self, id: &str, query: &str) {
        self.send(json!({"type": "subscribe", "id": id, "payload": {"query": query}})).await;
    }

    /// Subscribes, and returns once the subscription is running.
    pub async fn subscribe(&mut self, id: &str, field: &str) {
        self.request(id, field).await;
        self.settle().await;
    }

    /// Subscribes without waiting, for a subscription that has history to send.
    pub async fn request(&mut self, id: &str, field: &str) {
        self.start(id, &format!("subscription {{ feed: {field} {{ eventId data }} }}")).await;
    }

    /// Returns once the server has handled all that was sent, having sent nothing else.
    pub async fn settle(&mut self) {
        self.send(json!({"type": "ping"})).await;
        assert_eq!(self.message().await["type"], "pong");
    }

    /// Like `settle`, but returns the close code if the server closes the socket instead.
    pub async fn try_settle(&mut self) -> Result<(), u16> {
        self.send(json!({"type": "ping"})).await;
        assert_eq!(self.receive().await?["type"], "pong");
        Ok(())
    }

    /// Closes the socket with this close code, and waits until the server has closed its side.
    pub async fn close(mut self, code: u16) {
        let frame = CloseFrame { code: code.into(), reason: "".into() };
        self.send_frame(Message::Close(Some(frame))).await;
        self.close_code().await;
    }

    /// The next message, `ping`s included, or the close code (1006 for a broken connection).
    pub async fn receive_any(&mut self) -> Result<Value, u16> {
        loop {
            match timeout(DEADLINE, self.stream.next()).await.expect("the server sends something") {
                Some(Ok(Message::Text(json))) => return Ok(serde_json::from_str(&json).unwrap()),
                Some(Ok(Message::Close(frame))) => {
                    return Err(frame.map_or(1005, |frame| frame.code.into()));
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return Err(1006),
            }
        }
    }

    pub async fn receive(&mut self) -> Result<Value, u16> {
        loop {
            match self.receive_any().await? {
                ping if ping["type"] == "ping" && self.confirms => self.answer(&ping).await,
                ping if ping["type"] == "ping" => {}
                message => return Ok(message),
            }
        }
    }

    pub async fn answer(&mut self, ping: &Value) {
        self.send(json!({"type": "pong", "payload": ping["payload"]})).await;
    }

    pub async fn message(&mut self) -> Value {
        self.receive().await.expect("the socket stays open")
    }

    pub async fn close_code(&mut self) -> u16 {
        self.receive().await.expect_err("the socket closes")
    }

    pub async fn error_code(&mut self) -> String {
        let message = self.message().await;
        assert_eq!(message["type"], "error", "{message}");
        text(&message["payload"][0]["extensions"]["code"])
    }

    pub async fn envelope(&mut self) -> String {
        let message = self.message().await;
        assert_eq!(message["type"], "next", "{message}");
        text(&message["payload"]["data"]["feed"]["data"])
    }

    /// Subscribes for `eventId` and `receipt`, without waiting.
    pub async fn request_receipts(&mut self, id: &str, field: &str) {
        self.start(id, &format!("subscription {{ feed: {field} {{ eventId receipt }} }}")).await;
    }

    /// The selected fields of the next event.
    pub async fn event(&mut self) -> Value {
        let mut message = self.message().await;
        assert_eq!(message["type"], "next", "{message}");
        message["payload"]["data"]["feed"].take()
    }

    /// The ids of the next `count` events.
    pub async fn ids(&mut self, count: usize) -> Vec<String> {
        let mut ids = Vec::with_capacity(count);
        for _ in 0..count {
            ids.push(super::id_of(&self.envelope().await));
        }
        ids
    }
}
