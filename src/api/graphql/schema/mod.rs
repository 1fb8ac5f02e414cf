//! The schema. A resolver decodes its arguments, calls one function and encodes the result.

mod access;
mod events;
mod mutation;
mod query;
mod scalars;
mod subscription;
mod webhooks;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_graphql::context::ContextBase;
use async_graphql::{Context, ID, SDLExportOptions};
use parking_lot::Mutex;
use uuid::Uuid;

use super::Pages;
use crate::error::{Error, Result};
use crate::gateway::Call;

/// Aliases can ask for one large page, or one large envelope, hundreds of times.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(super) type Schema =
    async_graphql::Schema<query::Query, mutation::Mutation, subscription::Subscription>;

pub(super) fn build() -> Schema {
    // The gate is stricter than these, which stand behind it.
    Schema::build(query::Query, mutation::Mutation, subscription::Subscription)
        .limit_depth(32)
        .limit_recursive_depth(64)
        .limit_complexity(2000)
        .limit_directives(8)
        .finish()
}

/// The text of `schema.graphql`.
pub fn sdl() -> String {
    sdl_of(&build())
}

pub(super) fn sdl_of(schema: &Schema) -> String {
    let options = SDLExportOptions::new().prefer_single_line_descriptions().use_space_ident();
    schema.sdl_with_options(options)
}

/// A request's caller, or why it has none.
pub(super) struct Access {
    call: Result<Arc<Call>>,
    reply_bytes: AtomicUsize,
    pub pages: Mutex<Pages>,
}

impl Access {
    pub fn new(call: Result<Arc<Call>>) -> Arc<Self> {
        Arc::new(Self { call, reply_bytes: 0.into(), pages: Mutex::default() })
    }
}

fn access<'a, T>(ctx: &ContextBase<'a, T>) -> &'a Access {
    ctx.data_unchecked::<Arc<Access>>()
}

fn call<'a>(ctx: &Context<'a>) -> Result<&'a Call> {
    access(ctx).call.as_deref().map_err(Error::clone)
}

/// Counts text that is about to go into the reply.
fn spend<T>(ctx: &ContextBase<T>, bytes: usize) -> Result<()> {
    if access(ctx).reply_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_REPLY_BYTES {
        return Err(Error::too_large("query", "asks for more than 64 MiB in one reply"));
    }
    Ok(())
}

/// An id that is not a UUID is nobody's, so it is not found like any other.
fn uuid(id: &ID) -> Uuid {
    id.parse().unwrap_or_default()
}
