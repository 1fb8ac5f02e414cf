//! The slow work of a socket: checking a token, running a query, or opening a subscription.
//!
//! Each runs as a task of its own, so that a socket which cannot write holds no database connection.

use std::sync::Arc;
use std::task::Waker;

use super::message::{Close, Dialect};
use crate::access::Grant;
use crate::api::graphql::{Answer, Errors, Operation, OperationKind, Resume, Subscriber};
use crate::api::request;
use crate::api::state::Api;
use crate::feed::LiveGrant;
use crate::service::Call;

pub enum Done {
    Authenticated(LiveGrant),
    Subscribed(String, Subscriber),
    /// An operation's id, and the message with its one result.
    Answered(String, Vec<u8>),
    Failed(String, Errors),
    Closing(Close),
}

pub async fn authenticate(api: Arc<Api>, authorization: Option<String>) -> Done {
    let gateway = &api.gateway;
    match gateway.verify(authorization.as_deref()).await.and_then(|token| gateway.live_grant(token))
    {
        Ok(grant) => Done::Authenticated(grant),
        // Close with 1013. After 1011, `graphql-ws` would never reconnect, even if another node could serve
        // it.
        Err(error) if error.is_transient() || error.is_internal() => {
            Done::Closing(Close::TRY_AGAIN)
        }
        Err(error) => Done::Closing(Close::forbidden(&error)),
    }
}

pub struct StartOperation {
    pub api: Arc<Api>,
    pub caller: Arc<Grant>,
    pub dialect: Dialect,
    pub id: String,
    pub operation: Operation,
    /// The socket's waker, which a new subscription wakes when it has events.
    pub waker: Waker,
}

impl StartOperation {
    pub async fn run(self) -> Done {
        let Self { api, caller, dialect, id, operation, waker } = self;
        let wrapping = dialect.result_wrapping(&id);
        if operation.kind != OperationKind::Subscription {
            return match answer(&api, operation, caller).await {
                Ok(json) => Done::Answered(
                    id,
                    [wrapping.before.as_bytes(), &json, wrapping.after.as_bytes()].concat(),
                ),
                Err(errors) => Done::Failed(id, errors),
            };
        }
        let resume = match dialect {
            Dialect::Current => Resume::Stored(id.parse().ok()),
            Dialect::Legacy => Resume::Never,
        };
        let call = Call::new(api.gateway.clone(), caller);
        match api.engine.subscribe(operation, call.into(), resume, &wrapping, &waker).await {
            Ok(subscriber) => Done::Subscribed(id, subscriber),
            // An `error` message would end the subscription for good. Closing makes the client reconnect
            // and resubscribe.
            Err(Errors { cause: Some(error), .. }) if error.is_transient() => {
                Done::Closing(Close::TRY_AGAIN)
            }
            Err(errors) => Done::Failed(id, errors),
        }
    }
}

/// Runs a query or a mutation. It counts against the rate limit, as it would over HTTP.
async fn answer(api: &Api, operation: Operation, caller: Arc<Grant>) -> Result<Vec<u8>, Errors> {
    let call = request::admit(&api.gateway, caller).await?;
    let answer =
        request::run(call, operation.effect(), |call| api.engine.execute(operation, Ok(call)))
            .await?;
    match answer {
        Answer::Written(json) => Ok(json),
        Answer::Executed { response, pages, .. } => Ok(pages.write(&response)),
    }
}
