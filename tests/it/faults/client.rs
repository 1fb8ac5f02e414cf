//! Calls that may meet a fault. Each returns `None` if a client would try again, and fails the test otherwise.

use reqwest::Method;

use crate::harness::*;

fn assert_is_retried(code: &u16) {
    assert!([1006, 1012, 1013].contains(code), "a client would give up after {code}");
}

pub async fn connect(caller: &Caller) -> Option<Socket> {
    let mut socket =
        Socket::try_open(caller, &[("sec-websocket-protocol", "graphql-transport-ws")]).await?;
    socket.init(caller).await.inspect_err(assert_is_retried).ok()?;
    Some(socket)
}

/// The answers to operations whose ids start with `ack` are passed over.
pub async fn next_event(socket: &mut Socket) -> Option<Value> {
    loop {
        let received = tokio::time::timeout(DEADLINE / 2, socket.receive()).await.ok()?;
        let mut message = received.inspect_err(assert_is_retried).ok()?;
        if !text(&message["id"]).starts_with("ack") {
            assert_eq!(
                message["type"], "next",
                "a passing fault must not end a subscription: {message}"
            );
            return Some(message["payload"]["data"]["feed"].take());
        }
    }
}

/// Returns the reply's `data`.
pub async fn try_graphql(caller: &Caller, query: &str) -> Option<Value> {
    let request = caller.request(Method::POST, "/graphql").json(&json!({"query": query}));
    let mut reply =
        Reply::try_of(request).await.ok().filter(|reply| reply.code() != "unavailable")?;
    assert_eq!(reply.code(), "ok", "{}", reply.text);
    Some(reply.json["data"].take())
}
