//! What one authenticated caller can do in one request. GraphQL and REST both go through it.

use std::sync::Arc;
use std::task::Waker;

use uuid::Uuid;

use super::gateway::Gateway;
use super::{erase, event_types};
use crate::access::user_tokens::{self, TokenRequest};
use crate::access::{Grant, IssuedToken};
use crate::catalogue::{self, EventType, EventTypeInput};
use crate::event::Filter;
use crate::feed::{Subscription, SubscriptionRequest};
use crate::infra::db::Session;
use crate::infra::error::Result;
use crate::log::Published;
use crate::publish::{self, EventInput};
use crate::resources::RequestBudget;
use crate::scope;
use crate::webhook::Webhooks;

/// What an event takes on its way into the log, besides the text that the request brought.
const BYTES_PER_DRAFT: usize = 1536;

pub struct Call {
    pub gateway: Arc<Gateway>,
    pub caller: Arc<Grant>,
    pub session: Session,
    pub budget: Arc<RequestBudget>,
    /// A digest of the request's `Idempotency-Key` and body.
    pub request_key: Option<Uuid>,
}

impl Call {
    pub fn new(gateway: Arc<Gateway>, caller: Arc<Grant>) -> Self {
        let budget = Arc::new(RequestBudget::new(&gateway.resources, caller.owner()));
        let session = Session::new(&gateway.pool, budget.owner);
        Self { gateway, caller, session, budget, request_key: None }
    }

    pub async fn publish(&self, inputs: Vec<EventInput>) -> Result<Vec<Published>> {
        self.budget.reserve(inputs.len() * BYTES_PER_DRAFT).await?;
        publish::publish(&self.gateway.queue, &self.caller, inputs, self.request_key).await
    }

    pub async fn issue_user_token(&self, request: TokenRequest) -> Result<IssuedToken> {
        self.caller.require(scope::ISSUE_TOKENS)?;
        self.gateway.status.sync().await?;
        user_tokens::issue_token(&self.gateway.tokens, &self.caller, request)
    }

    pub async fn erase(&self, request: erase::EraseRequest) -> Result<usize> {
        let erasure = erase::erase(&self.gateway.history, &self.caller, request);
        let erased = self.session.keep_open_during(erasure).await?;
        // As in `wait_for_own_changes`: this node drops its cached copies before the reply goes out.
        let _ = self.gateway.status.sync().await;
        Ok(erased)
    }

    pub fn validate_event_types(&self, inputs: Vec<EventTypeInput>) -> Result<Vec<EventType>> {
        self.caller.require(scope::MANAGE_TYPES)?;
        catalogue::validate(inputs)
    }

    /// Adds entries to the caller's catalogue, or replaces those of the same name.
    pub async fn define_event_types(&self, types: Vec<EventType>) -> Result<Vec<EventType>> {
        event_types::define(&self.session, &self.caller, types).await
    }

    /// `waker` is woken whenever the subscription has something to be polled for.
    pub async fn subscribe(
        &self,
        request: SubscriptionRequest,
        waker: &Waker,
    ) -> Result<Subscription> {
        let Gateway { tail, status, positions, .. } = &*self.gateway;
        Subscription::open(tail, status, positions, &self.session, &self.caller, request, waker)
            .await
    }

    pub fn webhooks(&self) -> Webhooks<'_> {
        let Gateway { status, access, history, cipher, guard, rate_limiter, .. } = &*self.gateway;
        Webhooks {
            session: &self.session,
            caller: &self.caller,
            budget: &self.budget,
            rate_limiter,
            status,
            access,
            history,
            cipher,
            guard,
        }
    }

    /// The filters of the caller's webhooks, which its REST replay goes by. A user has none.
    pub async fn webhook_filters(&self) -> Result<Arc<[Filter]>> {
        self.gateway.webhook_filters.get(self.webhooks()).await
    }

    /// Waits until this node knows of the call's changes, so that the reply comes after that.
    /// Other nodes learn of them with their next poll, and so does this one if the wait fails.
    pub async fn wait_for_own_changes(&self) {
        if self.session.was_used() {
            let _ = self.gateway.status.sync().await;
        }
    }
}
