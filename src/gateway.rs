//! The running node as the API sees it, and one caller's call into it.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::auth::user::{self, TokenRequest};
use crate::auth::{Client, FailureLimiter, Grant, IssuedToken, RateLimiter, Token, Tokens, scope};
use crate::db::{Pool, Session};
use crate::error::{Error, Result};
use crate::event::Filter;
use crate::feed::PositionStore;
use crate::keys::Cipher;
use crate::log::{Published, Queue};
use crate::publish::{self, EventInput};
use crate::tail::Tail;
use crate::webhook::{Guard, Webhooks};
use crate::{digest, erase};

pub struct Gateway {
    pub pool: Pool,
    pub tail: Arc<Tail>,
    pub queue: Arc<Queue>,
    pub positions: Arc<PositionStore>,
    pub tokens: Tokens,
    pub rate_limiter: RateLimiter,
    pub token_failures: FailureLimiter,
    pub cipher: Arc<Cipher>,
    pub guard: Guard,
    /// By client and journal position, which any change to a webhook moves.
    pub webhook_filters: Cache<(Uuid, i64), Arc<[Filter]>>,
    /// The node has been told to stop. It may go on serving for a while.
    pub is_stopping: AtomicBool,
}

impl Gateway {
    /// Why this node should be sent no traffic, if it should not.
    pub fn unreadiness(&self) -> Option<&'static str> {
        if self.is_stopping.load(Ordering::Relaxed) {
            Some("draining\n")
        } else if !self.tail.is_following() {
            Some("the database is unavailable\n")
        } else if !self.queue.is_writing() {
            Some("the database is not committing writes\n")
        } else if self.pool.database().cannot_connect() {
            Some("the database gives no connection for requests\n")
        } else {
            None
        }
    }

    /// Checks OAuth2 client credentials.
    pub async fn authenticate_client(
        &self,
        id: &str,
        secret: &str,
        peer: IpAddr,
    ) -> Result<Arc<Client>> {
        let find = || self.tail.directory.client(id.parse().ok()?);
        if !find().is_some_and(|client| client.has_secret(secret)) {
            // Not a failure yet: the client or its secret may be newer than the directory.
            self.token_failures
                .count(find().map_or_else(|| digest::of([peer.to_string()]), |client| client.id))?;
        }
        self.tail.sync().await?;
        match find().filter(|client| client.has_secret(secret)) {
            None => Err(Error::Unauthenticated("The client id or secret is wrong.".into())),
            Some(client) if client.suspended => Err(Error::Suspended),
            Some(client) => Ok(client),
        }
    }

    /// Verifies the value of an `Authorization` header. Fails closed: a node that cannot tell whether
    /// a token has been revoked accepts none.
    pub async fn verify(&self, authorization: Option<&str>) -> Result<Token> {
        let missing =
            || Error::Unauthenticated("Send a token as `Authorization: Bearer TOKEN`.".into());
        let (scheme, text) =
            authorization.and_then(|value| value.trim().split_once(' ')).ok_or_else(missing)?;
        if !scheme.eq_ignore_ascii_case("bearer") {
            return Err(missing());
        }
        let token = self.tokens.verify(text.trim_start()).await?;
        if !self.tail.is_following() || token.needs_change() > self.tail.directory.position() {
            self.tail.sync().await?;
        }
        if token.needs_change() > self.tail.directory.position() {
            // No revocation made here would cover it.
            let cause = "The token was issued on another copy of the database.";
            return Err(Error::Unauthenticated(cause.into()));
        }
        Ok(token)
    }

    /// Admits an HTTP call: a good token, within its rate limit.
    pub async fn admit(&self, authorization: Option<&str>) -> Result<(Token, Grant)> {
        let token = self.verify(authorization).await?;
        let grant = self.tail.directory.grant(&token)?;
        self.rate_limiter.admit(&grant).await?;
        Ok((token, grant))
    }
}

/// One request of an admitted caller.
pub struct Call {
    pub gateway: Arc<Gateway>,
    pub caller: Arc<Grant>,
    pub session: Session,
    /// Stands for the request's `Idempotency-Key` and body.
    pub request_key: Option<Uuid>,
}

impl Call {
    pub fn new(gateway: Arc<Gateway>, caller: Arc<Grant>) -> Self {
        Self { session: Session::new(&gateway.pool), gateway, caller, request_key: None }
    }

    pub async fn publish(&self, inputs: Vec<EventInput>) -> Result<Vec<Published>> {
        publish::publish(&self.gateway.queue, &self.caller, inputs, self.request_key).await
    }

    pub async fn issue_user_token(&self, request: TokenRequest) -> Result<IssuedToken> {
        self.caller.require(scope::ISSUE_TOKENS)?;
        self.gateway.tail.sync().await?;
        user::issue_token(&self.gateway.tokens, &self.caller, request)
    }

    pub async fn erase(&self, request: erase::Request) -> Result<usize> {
        let erasure = erase::erase(&self.gateway.tail.history, &self.caller, request);
        let erased = self.session.keep_open_during(erasure).await?;
        // As in `show_changes`: this node drops its cached copies before the reply goes out.
        let _ = self.gateway.tail.sync().await;
        Ok(erased)
    }

    pub fn webhooks(&self) -> Webhooks<'_> {
        let Gateway { tail, cipher, guard, .. } = &*self.gateway;
        Webhooks { session: &self.session, caller: &self.caller, tail, cipher, guard }
    }

    /// The filters of the caller's webhooks, which its REST replay goes by. A user has none.
    pub async fn webhook_filters(&self) -> Result<Arc<[Filter]>> {
        let Ok(client) = self.caller.backend() else { return Ok(Arc::default()) };
        let key = (client.id, self.gateway.tail.directory.position());
        self.gateway.webhook_filters.get_or_insert_async(&key, self.webhooks().filters()).await
    }

    /// Has this node learn of the call's changes before its reply goes out. Other nodes follow within
    /// a poll, and so does this one if the wait fails.
    pub async fn show_changes(&self) {
        if self.session.was_used() {
            let _ = self.gateway.tail.sync().await;
        }
    }
}
