//! Opening a subscription. async-graphql validates and authorizes it and renders one message; from then
//! on the transport reads the feed itself.

use std::sync::Arc;
use std::task::Waker;

use futures::StreamExt;
use parking_lot::Mutex;
use uuid::Uuid;

use super::schema::Access;
use super::{Engine, Errors, Operation, Template, Work, Wrapping};
use crate::error::{Error, Result};
use crate::event::{EventId, name};
use crate::feed::{self, PositionName, Subscription};
use crate::gateway::Call;

const MAX_ENVELOPES: u32 = 16;

/// How a transport lets a subscription pick up where it left off, besides `since`.
#[derive(Clone, Copy)]
pub enum Resume {
    Never,
    /// Server-sent events' `Last-Event-ID`.
    After(EventId),
    /// Stored positions, with the operation's id if that is a UUID.
    Stored(Option<Uuid>),
}

pub struct Subscriber {
    pub subscription: Subscription,
    pub template: Template,
}

/// Where the resolver leaves what was asked for.
pub(super) struct Handover {
    resume: Resume,
    request: Mutex<Option<feed::Request>>,
}

impl Handover {
    pub fn put(&self, mut request: feed::Request, consumer: Option<String>) -> Result<()> {
        match (self.resume, consumer) {
            (Resume::Stored(_), Some(consumer)) => {
                name::check("consumer", &consumer, name::id)?;
                request.name = Some(PositionName::Consumer(consumer));
            }
            (_, Some(_)) => {
                return Err(Error::invalid(
                    "consumer",
                    "needs graphql-transport-ws; use `since` on this transport",
                ));
            }
            (Resume::Stored(id), None) => request.name = id.map(PositionName::Operation),
            (Resume::After(last), None) => request.since = request.since.max(Some(last)),
            (Resume::Never, None) => {}
        }
        *self.request.lock() = Some(request);
        Ok(())
    }
}

impl Engine {
    /// `waker` is woken whenever the subscription has something to be polled for.
    pub async fn subscribe(
        &self,
        operation: Operation,
        call: Call,
        (resume, wrapping): (Resume, &Wrapping),
        waker: &Waker,
    ) -> Result<Subscriber, Errors> {
        let Work::Execute(request, _) = operation.work else {
            unreachable!("only mutations take the express lane")
        };
        let (call, handover) =
            (Arc::new(call), Arc::new(Handover { resume, request: Mutex::new(None) }));
        let request = request.data(Access::new(Ok(call.clone()))).data(handover.clone());
        let (template, request) = {
            let response = self.schema.execute_stream(request).next().await.unwrap_or_default();
            if response.is_err() {
                return Err(response.errors.into());
            }
            let request = handover
                .request
                .lock()
                .take()
                .ok_or_else(|| Error::invalid("query", "selects no feed"))?;
            (Template::new(wrapping, &response), request)
        };
        if template.envelopes() > MAX_ENVELOPES {
            return Err(Error::too_large("query", "selects `data` more than 16 times").into());
        }
        let (tail, positions) = (&call.gateway.tail, &call.gateway.positions);
        let subscription =
            Subscription::open(tail, positions, &call.caller, request, waker).await?;
        Ok(Subscriber { subscription, template })
    }
}
