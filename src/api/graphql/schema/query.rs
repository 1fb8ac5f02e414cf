//! The fields of `Query`.

use async_graphql::{Context, ID, Object};

use super::access::{Client, Viewer};
use super::context::{call, reserve_reply_text, uuid};
use super::events::{EventMessage, EventPage, EventType};
use super::reply::{reply, reply_list, reserve_event_types};
use super::webhooks::{DeliveryExplanation, DeliveryPage, DeliveryStatus, Webhook};
use crate::access::client_management::{self, Authority};
use crate::api::graphql::memory_estimate::TEXT_COPIES;
use crate::event::{EventId, Filter, Route};
use crate::infra::error::{Error, Result};
use crate::replay::{self, PageSize, Start};
use crate::webhook;

pub struct Query;

/// Reading. Every field needs a token.
#[Object]
impl Query {
    /// Who the token stands for.
    async fn viewer(&self, ctx: &Context<'_>) -> Result<Viewer> {
        reply(ctx, &*call(ctx)?.caller).await
    }

    /// A cursor for 'now': take it, load your snapshot, then subscribe with it as `since`.
    async fn latest_cursor(&self, ctx: &Context<'_>) -> Result<ID> {
        Ok(call(ctx)?.gateway.status.sync().await?.head.into())
    }

    /// A page of the events that the token may see, in id order.
    #[expect(clippy::too_many_arguments, reason = "they are the field's arguments")]
    async fn replay_events(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Start after this cursor. Default: at the oldest event kept.")]
        since: Option<ID>,
        #[graphql(desc = "1 to 500.", default_with = "Some(100)")] limit: Option<i64>,
        #[graphql(desc = "Event names, `prefix.*` or `*`.")] types: Option<Vec<String>>,
        #[graphql(desc = "Only events of these categories.")] categories: Option<Vec<String>>,
        #[graphql(desc = "Only this group's feed.")] group_id: Option<String>,
        #[graphql(desc = "Only this user's feed.")] user_id: Option<String>,
        #[graphql(
            desc = "Apply this webhook's filters, so that the page equals what was pushed to it."
        )]
        webhook_id: Option<ID>,
        #[graphql(desc = "Instead of `since`: page backwards from this cursor, newest first.")]
        before: Option<ID>,
    ) -> Result<EventPage> {
        let call = call(ctx)?;
        let start = match (&since, before) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("before", "cannot be combined with since"));
            }
            (_, Some(before)) => Start::Before(EventId::parse_cursor("before", &before)?),
            (_, None) => Start::since(since.as_ref().map(|id| id.as_str()))?,
        };
        let limit = PageSize::new(limit)?;
        let filter = Filter::of_reader(types, categories)?;
        let user = user_id.map(|user| call.caller.user_feed(&user));
        let group = group_id.map(|group| call.caller.group_feed(&group));
        let feeds = user.into_iter().chain(group).collect::<Result<Vec<_>>>()?;
        let webhook_filter = match webhook_id {
            Some(id) => call.webhooks().find(uuid(&id)).await?.filter,
            None => Filter::default(),
        };
        let admits = |event: &Route| filter.admits(event) && webhook_filter.admits(event);
        let query = replay::Query { start, limit, feeds: &feeds, admits: &admits };
        let mut page = replay::page(&call.gateway.history, &call.caller, query).await?;
        call.budget.add(page.memory.take());
        Ok(page.into())
    }

    /// One event, or null if it does not exist or the token may not see it.
    async fn event(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The event's id.")] id: ID,
    ) -> Result<Option<EventMessage>> {
        let call = call(ctx)?;
        let found =
            replay::find(&call.gateway.history, call.budget.owner, uuid(&id).into()).await?;
        let Some((event, _memory)) = found.filter(|(event, _)| call.caller.sees(&event.route))
        else {
            return Ok(None);
        };
        let copies = ctx.field().selection_set().filter(|field| field.name() == "data").count();
        reserve_reply_text(ctx, event.quoted().len() * copies.max(1), TEXT_COPIES).await?;
        Ok(Some(EventMessage::from(&*event)))
    }

    /// The organization's catalogue, by name.
    async fn event_types(&self, ctx: &Context<'_>) -> Result<Vec<EventType>> {
        let call = call(ctx)?;
        call.budget.take_turn().await;
        let catalogue = call.caller.organization.catalogue();
        let types = catalogue.list();
        reserve_event_types(ctx, &types).await?;
        Ok(EventType::list(types, &ctx.look_ahead()))
    }

    /// The organization's clients. Needs `clients:manage`.
    async fn clients(&self, ctx: &Context<'_>) -> Result<Vec<Client>> {
        let call = call(ctx)?;
        let db = &mut *call.session.connection().await?;
        let clients = client_management::list(db, Authority::Caller(&call.caller)).await?;
        reply_list(ctx, clients).await
    }

    /// This client's webhooks, oldest first. Like every webhook field, it needs `webhooks:manage`.
    async fn webhooks(&self, ctx: &Context<'_>) -> Result<Vec<Webhook>> {
        reply_list(ctx, call(ctx)?.webhooks().list().await?).await
    }

    /// One of this client's webhooks, or null.
    async fn webhook(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] id: ID,
    ) -> Result<Option<Webhook>> {
        match call(ctx)?.webhooks().get(uuid(&id)).await {
            Err(Error::NotFound(_)) => Ok(None),
            found => reply(ctx, found?).await.map(Some),
        }
    }

    /// Newest first.
    async fn deliveries(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Default: all of this client's webhooks.")] webhook_id: Option<ID>,
        #[graphql(desc = "Only this event's.")] event_id: Option<ID>,
        #[graphql(desc = "Only those in this state.")] status: Option<DeliveryStatus>,
        #[graphql(desc = "1 to 500.", default_with = "Some(100)")] first: Option<i64>,
        #[graphql(desc = "The previous page's `nextCursor`.")] after: Option<ID>,
    ) -> Result<DeliveryPage> {
        let webhooks = call(ctx)?.webhooks();
        let after = after.map(|id| EventId::parse_cursor("after", &id)).transpose()?;
        let query = webhook::DeliveryQuery {
            webhook_id: webhook_id.as_ref().map(uuid),
            event_id: event_id.map(|id| uuid(&id).into()),
            status: status.map(Into::into),
            start: after.map_or(webhook::DeliveryStart::Newest, webhook::DeliveryStart::After),
            limit: PageSize::new(first)?,
        };
        reply(ctx, webhooks.deliveries(query).await?).await
    }

    /// Exhausted deliveries. Never holds a payload.
    async fn dead_letters(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Default: all of this client's webhooks.")] webhook_id: Option<ID>,
        #[graphql(desc = "1 to 500.", default_with = "Some(100)")] first: Option<i64>,
        #[graphql(desc = "The previous page's `nextCursor`.")] after: Option<ID>,
    ) -> Result<DeliveryPage> {
        self.deliveries(ctx, webhook_id, None, Some(DeliveryStatus::Exhausted), first, after).await
    }

    /// Why this event did or did not go to this webhook.
    async fn explain_delivery(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The event's id.")] event_id: ID,
        #[graphql(desc = "The webhook's id.")] webhook_id: ID,
    ) -> Result<DeliveryExplanation> {
        reply(ctx, call(ctx)?.webhooks().explain(uuid(&event_id).into(), uuid(&webhook_id)).await?)
            .await
    }
}
