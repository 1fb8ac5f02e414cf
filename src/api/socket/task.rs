//! What a socket must wait for: checking a token, running a query, opening a subscription.
//!
//! Each runs as a task of its own, so that a socket which cannot write holds no database connection.

use std::sync::Arc;
use std::task::Waker;

use async_graphql::parser::types::OperationType;

use super::message::{Close, Dialect};
use crate::api::graphql::{Answer, Errors, Operation, Resume, Subscriber};
use crate::api::{Api, exchange};
use crate::auth::Grant;
use crate::error::Error;
use crate::feed::Pass;
use crate::gateway::Call;

pub enum Done {
    Authenticated(Pass),
    Subscribed(String, Subscriber),
    /// An operation's id, and the message with its one result.
    Answered(String, Vec<u8>),
    Failed(String, Errors),
    Closing(Close),
}

pub fn forbidden(error: &Error) -> Close {
    Close::new(4403, format!("Forbidden: {error}"))
}

pub async fn authenticate(api: Arc<Api>, authorization: Option<String>) -> Done {
    let gateway = &api.gateway;
    match gateway
        .verify(authorization.as_deref())
        .await
        .and_then(|token| Pass::new(&gateway.tail, token))
    {
        Ok(pass) => Done::Authenticated(pass),
        // The stock client would give up for good after 1011, even when another node could serve it.
        Err(error) if error.is_passing() || error.is_internal() => Done::Closing(Close::TRY_AGAIN),
        Err(error) => Done::Closing(forbidden(&error)),
    }
}

pub struct Start {
    pub api: Arc<Api>,
    pub caller: Arc<Grant>,
    pub dialect: Dialect,
    pub id: String,
    pub operation: Operation,
    /// The socket's.
    pub waker: Waker,
}

impl Start {
    pub async fn run(self) -> Done {
        let Self { api, caller, dialect, id, operation, waker } = self;
        let (call, wrapping) = (Call::new(api.gateway.clone(), caller), dialect.next(&id));
        if operation.kind != OperationType::Subscription {
            return match answer(&api, operation, call).await {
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
        match api.engine.subscribe(operation, call, (resume, &wrapping), &waker).await {
            Ok(subscriber) => Done::Subscribed(id, subscriber),
            // An `error` would end the subscription for good; a close has the client ask again.
            Err(Errors { cause: Some(error), .. }) if error.is_passing() => {
                Done::Closing(Close::TRY_AGAIN)
            }
            Err(errors) => Done::Failed(id, errors),
        }
    }
}

/// Queries and mutations count against the rate limit here too, or a socket would be a way round it.
async fn answer(api: &Api, operation: Operation, call: Call) -> Result<Vec<u8>, Errors> {
    api.gateway.rate_limiter.admit(&call.caller).await?;
    let (call, is_mutation) = (Arc::new(call), operation.kind == OperationType::Mutation);
    let answer = exchange::while_reachable(
        &api.gateway.tail,
        api.engine.execute(operation, Ok(call.clone())),
    )
    .await?;
    if is_mutation {
        call.show_changes().await;
    }
    match answer {
        Answer::Written(json) => Ok(json),
        Answer::Executed { response, pages, .. } => Ok(pages.write(&response)),
        Answer::Refused(errors) => Err(errors),
    }
}
