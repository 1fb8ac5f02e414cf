//! What every HTTP call gets around its work, on GraphQL and REST alike: a deadline, its
//! `Idempotency-Key`, and a reply that comes only once this node knows of the changes.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::body;
use crate::error::{Error, Result};
use crate::gateway::Call;
use crate::idempotency::{self, Key, Reply};
use crate::tail::{Health, Tail};

/// Long enough to erase millions of events.
const DEADLINE_SECONDS: u32 = 300;

pub fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

pub fn idempotency_key(
    headers: &HeaderMap,
    call: &Call,
    path: &str,
    body: &[u8],
) -> Result<Option<Key>> {
    let key = |value: &axum::http::HeaderValue| {
        let text = value
            .to_str()
            .map_err(|_| Error::invalid("Idempotency-Key", "must be printable ASCII"))?;
        Key::new(&call.caller, text, [path.as_bytes(), body])
    };
    headers.get("idempotency-key").map(key).transpose()
}

/// Gives up on `work` when the node has lost the database, or at the deadline.
pub async fn while_reachable<T>(tail: &Tail, work: impl Future<Output = T>) -> Result<T> {
    let give_up = async {
        for _ in 0..DEADLINE_SECONDS {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if tail.health() == Health::Lost {
                break;
            }
        }
    };
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = give_up => Err(Error::Unavailable("The database did not answer in time.")),
    }
}

/// Runs a call that may change something, at most once for `key`.
pub async fn change<F>(
    mut call: Call,
    key: Option<Key>,
    work: impl FnOnce(Arc<Call>) -> F,
) -> Result<Response>
where
    F: Future<Output = Response>,
{
    call.request_key = key.map(Key::request);
    let call = Arc::new(call);
    let (tail, work) = (&call.gateway.tail, work(call.clone()));
    let response = match key {
        Some(key) => Box::pin(while_reachable(tail, once(&call, key, work))).await??,
        None => while_reachable(tail, work).await?,
    };
    call.show_changes().await;
    Ok(response)
}

async fn once(call: &Call, key: Key, work: impl Future<Output = Response>) -> Result<Response> {
    let (session, cipher) = (&call.session, &call.gateway.cipher);
    if let Some(Reply { status, body }) = idempotency::claim(session, cipher, key).await? {
        let status = StatusCode::from_u16(status).unwrap_or_default();
        let headers =
            [(CONTENT_TYPE.as_str(), "application/json"), ("x-idempotent-replayed", "true")];
        return Ok((status, headers, body).into_response());
    }
    let response = work.await;
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        session.roll_back().await;
        return Ok(response);
    }
    let (head, content) = response.into_parts();
    let reply = Reply { status: status.as_u16(), body: body::read(content, usize::MAX).await? };
    idempotency::settle(session, cipher, key, &reply).await?;
    Ok(Response::from_parts(head, reply.body.into()))
}
