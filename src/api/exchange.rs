//! What every HTTP call gets around its work, on GraphQL and REST alike: a deadline, its
//! `Idempotency-Key`, and a reply that comes only once this node knows of the changes.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};

use super::body;
use crate::auth::scope;
use crate::error::{Error, Result};
use crate::gateway::Call;
use crate::idempotency::{Key, Reply, Safeguard};
use crate::tail::{Health, Tail};

/// Long enough to erase millions of events.
const DEADLINE_SECONDS: u32 = 300;

pub const IDEMPOTENCY_KEY: &str = "idempotency-key";

pub fn authorization(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()
}

/// A call that may change something.
pub struct Change {
    call: Call,
    key: Option<Key>,
    safeguard: Safeguard,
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

impl Change {
    /// `key` is the `Idempotency-Key` header, and `request` the path and the body.
    pub fn new(
        mut call: Call,
        key: Option<&HeaderValue>,
        request: [&[u8]; 2],
        safeguard: Safeguard,
    ) -> Result<Self> {
        let text = key.map(HeaderValue::to_str).transpose();
        let text =
            text.map_err(|_| Error::invalid("Idempotency-Key", "must be printable ASCII"))?;
        if text.is_some() && safeguard == Safeguard::Log {
            call.caller.require(scope::PUBLISH)?;
        }
        let key = text.map(|text| Key::new(&call.caller, text, request, safeguard)).transpose()?;
        call.request_key = key.map(Key::request);
        Ok(Self { call, key, safeguard })
    }

    pub async fn run<F: Future<Output = Response>>(
        self,
        work: impl FnOnce(Arc<Call>) -> F,
    ) -> Result<Response> {
        let call = Arc::new(self.call);
        let (tail, work) = (&call.gateway.tail, work(call.clone()));
        let response = match self.key {
            Some(key) => Box::pin(while_reachable(tail, once(&call, key, work))).await??,
            None => while_reachable(tail, work).await?,
        };
        if self.safeguard == Safeguard::Transaction {
            call.show_changes().await;
        }
        Ok(response)
    }
}

async fn once(call: &Call, key: Key, work: impl Future<Output = Response>) -> Result<Response> {
    let (session, cipher) = (&call.session, &call.gateway.cipher);
    if let Some(saved) = key.claim(session, cipher).await? {
        return Ok(replayed(saved));
    }
    let response = work.await;
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        session.roll_back().await;
        return Ok(response);
    }
    let (head, content) = response.into_parts();
    let reply = Reply { status: status.as_u16(), body: body::read(content, usize::MAX).await? };
    let earlier = key.settle(session, cipher, &reply).await?;
    Ok(earlier.map_or_else(|| Response::from_parts(head, reply.body.into()), replayed))
}

fn replayed(Reply { status, body }: Reply) -> Response {
    let headers = [(CONTENT_TYPE.as_str(), "application/json"), ("x-idempotent-replayed", "true")];
    (StatusCode::from_u16(status).unwrap_or_default(), headers, body).into_response()
}
