//! What resolvers share during one request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_graphql::context::ContextBase;
use async_graphql::{Context, ID};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::api::graphql::page_writer::Pages;
use crate::feed::{self, Resume};
use crate::infra::error::{Error, Result};
use crate::limits;
use crate::resources::RequestBudget;
use crate::service::Call;

pub struct RequestData {
    /// The caller, or why there is none.
    call: Result<Arc<Call>>,
    reply_bytes: AtomicUsize,
    pub(super) resume: Resume,
    pub(super) pages: Mutex<Pages>,
    /// A subscription's resolver stores its arguments here, and the engine then opens the subscription.
    pub(super) feed_request: Mutex<Option<feed::SubscriptionRequest>>,
}

impl RequestData {
    pub fn new(call: Result<Arc<Call>>, resume: Resume) -> Arc<Self> {
        Arc::new(Self {
            call,
            reply_bytes: 0.into(),
            resume,
            pages: Mutex::default(),
            feed_request: Mutex::default(),
        })
    }

    /// `None` without a token. Such a request can only introspect, and never waits while it does.
    pub fn budget(&self) -> Option<&RequestBudget> {
        self.call.as_ref().ok().map(|call| &*call.budget)
    }

    pub fn take_pages(&self) -> Pages {
        std::mem::take(&mut self.pages.lock())
    }

    pub fn take_feed_request(&self) -> Option<feed::SubscriptionRequest> {
        self.feed_request.lock().take()
    }
}

pub(super) fn request_data<'a, T>(ctx: &ContextBase<'a, T>) -> &'a RequestData {
    ctx.data_unchecked::<Arc<RequestData>>()
}

pub(super) fn call<'a>(ctx: &Context<'a>) -> Result<&'a Call> {
    request_data(ctx).call.as_deref().map_err(Error::clone)
}

/// Reserves memory for text that is about to go into the reply. The reply has a limit too, because with
/// aliases one query can select a large page or envelope hundreds of times.
pub(super) async fn reserve_reply_text<T>(ctx: &ContextBase<'_, T>, bytes: usize) -> Result<()> {
    let request = request_data(ctx);
    limits::REPLY
        .check("query", request.reply_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes)?;
    request.call.as_deref().map_err(Error::clone)?.budget.reserve(bytes).await
}

/// An id that is not a UUID becomes the nil UUID, which is then not found like any other unknown id.
pub(super) fn uuid(id: &ID) -> Uuid {
    id.parse().unwrap_or_default()
}
