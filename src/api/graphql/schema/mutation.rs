//! The fields of `Mutation`.

use async_graphql::{Context, ID, Object};

use super::access::{AccessToken, Client, ClientInput, ClientPatch, ClientWithSecret};
use super::catalogue::{EventType, EventTypeInput};
use super::context::{self, uuid};
use super::deliveries::Delivery;
use super::events::{EventInput, PublishedEvent};
use super::reply::{count_fields, reply, reply_to_change, reserve_event_types};
use super::scalars::DateTime;
use super::webhook_settings::{WebhookInput, WebhookPatch};
use super::webhooks::{Webhook, WebhookWithSecret};
use crate::access::client_management::{self, Authority};
use crate::access::members::{self, MemberChange};
use crate::access::user_tokens;
use crate::api::graphql::memory_estimate::BYTES_PER_VALUE;
use crate::infra::error::{Error, Result};
use crate::service::Call;
use crate::service::erase;
use crate::webhook::Settings;

const DEFAULT_TTL_SECONDS: i32 = 3600;

/// Returns the call, unless an earlier mutation field has failed. That failure makes the whole result null,
/// so a later field would take effect without the caller being told.
fn call<'a>(ctx: &Context<'a>) -> Result<&'a Call> {
    let call = context::call(ctx)?;
    if ctx.query_env.errors.lock().is_ok_and(|errors| !errors.is_empty()) {
        return Err(Error::Conflict("Not run, because an earlier field failed.".into()));
    }
    Ok(call)
}

pub struct Mutation;

/// Changing. Every field needs a backend token, except `acknowledge` and `deleteConsumer`.
#[Object]
impl Mutation {
    /// 1 to 1,000 events, all or none, in the order given. Returns once they are committed. Needs `events:publish`.
    async fn publish_events(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The events.")] events: Vec<EventInput>,
    ) -> Result<Vec<PublishedEvent>> {
        let call = call(ctx)?;
        call.budget.reserve(events.len() * count_fields(ctx.field()) * BYTES_PER_VALUE).await?;
        let inputs = events.into_iter().map(EventInput::decode).collect::<Result<_>>()?;
        Ok(call.publish(inputs).await?.into_iter().map(Into::into).collect())
    }

    /// Adds entries to the catalogue, or replaces them, and returns those. Needs `event-types:manage`.
    async fn define_event_types(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Up to 1,000 entries.")] types: Vec<EventTypeInput>,
        #[graphql(
            desc = "Accept a schema that removes a field, changes its type or stops requiring it.",
            default_with = "Some(false)"
        )]
        force: Option<bool>,
    ) -> Result<Vec<EventType>> {
        let call = call(ctx)?;
        let inputs = types.into_iter().map(EventTypeInput::decode).collect::<Result<_>>()?;
        let definitions = call.validate_event_types(inputs).await?;
        // An entry that keeps its schema has the one that the catalogue has now.
        let catalogue = call.caller.organization.catalogue().clone();
        let kept = definitions
            .iter()
            .filter(|it| it.keeps_schema)
            .filter_map(|it| catalogue.get(&it.entry.name));
        let kept = kept.filter(|_| ctx.look_ahead().field("schema").exists());
        let entries = Vec::from_iter(definitions.iter().map(|it| &it.entry).chain(kept));
        reserve_event_types(ctx, &entries).await?;
        let types = call.define_event_types(definitions, force.unwrap_or(false)).await?;
        Ok(EventType::list(&types, &ctx.look_ahead()))
    }

    /// Takes an entry out of the catalogue, and says whether it was there. Its events stay. Needs `event-types:manage`.
    async fn delete_event_type(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The event's name.")] name: String,
    ) -> Result<bool> {
        call(ctx)?.delete_event_type(&name).await
    }

    /// Moves a consumer up to and including this event. It never moves one back. Only its owner can, who may be a user.
    async fn acknowledge(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The `receipt` of a message or a page.")] receipt: ID,
    ) -> Result<bool> {
        call(ctx)?.acknowledge(&receipt).await.map(|()| true)
    }

    /// Forgets the caller's positions of this name, and says how many there were.
    async fn delete_consumer(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The consumer's name.")] name: String,
    ) -> Result<usize> {
        call(ctx)?.delete_consumer(&name).await
    }

    /// Returns how many were not yet members. In SQL: feedgate.add_member(organization, group_id, user_id).
    async fn add_members(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The group.")] group_id: String,
        #[graphql(desc = "Up to 1,000 users.")] user_ids: Vec<String>,
    ) -> Result<usize> {
        let call = call(ctx)?;
        members::change(&call.session, &call.caller, MemberChange::Add, &group_id, &user_ids).await
    }

    /// Returns how many were members. In SQL: feedgate.remove_member(organization, group_id, user_id).
    async fn remove_members(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The group.")] group_id: String,
        #[graphql(desc = "Up to 1,000 users.")] user_ids: Vec<String>,
    ) -> Result<usize> {
        let call = call(ctx)?;
        members::change(&call.session, &call.caller, MemberChange::Remove, &group_id, &user_ids)
            .await
    }

    /// Removes for good the events that match every argument given (at least one), with their deliveries, and takes the user or group off other events. Returns how many it removed. Needs `events:erase`.
    async fn erase_events(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Events with this `userId`, whatever their feeds.")] user_id: Option<
            String,
        >,
        #[graphql(desc = "Events with this `groupId`, whatever their feeds.")] group_id: Option<
            String,
        >,
        #[graphql(desc = "Events of this device.")] device_uid: Option<String>,
        #[graphql(desc = "These events.")] event_ids: Option<Vec<ID>>,
    ) -> Result<usize> {
        let call = call(ctx)?;
        let event_ids = event_ids.map(|ids| ids.iter().map(|id| uuid(id).into()).collect());
        call.erase(erase::EraseRequest { user_id, group_id, device_uid, event_ids }).await
    }

    /// Makes a client that holds no more than the caller. Like every client field, it needs `clients:manage`.
    async fn create_client(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The new client.")] input: ClientInput,
    ) -> Result<ClientWithSecret> {
        let call = call(ctx)?;
        let (envelope, settings) = input.decode();
        let caller = &call.caller;
        let change = async {
            let db = &mut *call.session.connection().await?;
            client_management::create(
                db,
                Authority::Caller(caller),
                &caller.organization.id,
                envelope,
                settings,
            )
            .await
        };
        reply_to_change(ctx, change).await
    }

    /// Changes a client that holds no more than the caller. It takes effect on every node within a second.
    async fn update_client(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The client's id.")] id: ID,
        #[graphql(desc = "What to change.")] input: ClientPatch,
    ) -> Result<Client> {
        let call = call(ctx)?;
        let change = async {
            let db = &mut *call.session.connection().await?;
            client_management::update(db, Authority::Caller(&call.caller), uuid(&id), input.into())
                .await
        };
        reply_to_change(ctx, change).await
    }

    /// Replaces a client's secret. Tokens that the old one got last out their hour; suspend the client to end them.
    async fn rotate_client_secret(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The client's id.")] id: ID,
    ) -> Result<ClientWithSecret> {
        let call = call(ctx)?;
        let change = async {
            let db = &mut *call.session.connection().await?;
            client_management::rotate_secret(db, Authority::Caller(&call.caller), uuid(&id)).await
        };
        reply_to_change(ctx, change).await
    }

    /// Deletes a client with its webhooks, and ends its tokens and those that it issued.
    async fn delete_client(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The client's id.")] id: ID,
    ) -> Result<ID> {
        let call = call(ctx)?;
        let db = &mut *call.session.connection().await?;
        crate::service::delete_client(db, Authority::Caller(&call.caller), uuid(&id))
            .await
            .map(|()| id)
    }

    /// A token of one of the organization's clients, for a link to its console. Needs `clients:manage` and all that the client holds.
    async fn issue_client_token(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The client's id.")] client_id: ID,
        #[graphql(desc = "1 to 86400.", default_with = "Some(DEFAULT_TTL_SECONDS)")]
        ttl_seconds: Option<i32>,
    ) -> Result<AccessToken> {
        let ttl_seconds = ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS);
        reply(ctx, call(ctx)?.issue_client_token(uuid(&client_id), ttl_seconds).await?).await
    }

    /// Read scopes only (default: the issuer's), for 1 s to 24 h. Needs `tokens:issue`.
    async fn issue_user_token(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Whose user feed the token reads.")] user_id: String,
        #[graphql(
            desc = "The groups whose feeds it reads. Left out, it follows the stored members."
        )]
        groups: Option<Vec<String>>,
        #[graphql(desc = "Default: the caller's read scopes.")] scopes: Option<Vec<String>>,
        #[graphql(desc = "1 to 86400.", default_with = "Some(DEFAULT_TTL_SECONDS)")]
        ttl_seconds: Option<i32>,
    ) -> Result<AccessToken> {
        let ttl_seconds = ttl_seconds.unwrap_or(DEFAULT_TTL_SECONDS);
        let request = user_tokens::TokenRequest { user_id, groups, scopes, ttl_seconds };
        reply(ctx, call(ctx)?.issue_user_token(request).await?).await
    }

    /// Ends every token issued so far for this user, on every node, open sockets included. Needs `tokens:issue`.
    async fn revoke_user_tokens(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Whose tokens to end.")] user_id: String,
    ) -> Result<bool> {
        let call = call(ctx)?;
        user_tokens::revoke_tokens(&call.session, &call.gateway.access, &call.caller, &user_id)
            .await
            .map(|()| true)
    }

    /// Makes a webhook, which gets every event committed after this returns.
    async fn create_webhook(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The new webhook.")] input: WebhookInput,
    ) -> Result<WebhookWithSecret> {
        reply_to_change(ctx, call(ctx)?.webhooks().create(input.decode()?)).await
    }

    /// Changes a webhook. It takes effect within a second, on queued retries too.
    async fn update_webhook(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] id: ID,
        #[graphql(desc = "What to change.")] input: WebhookPatch,
        #[graphql(desc = "Refuse with `version_conflict` unless it is at this version.")]
        expected_version: Option<i32>,
    ) -> Result<Webhook> {
        let settings = Settings { expected_version, ..input.decode()? };
        reply_to_change(ctx, call(ctx)?.webhooks().update(uuid(&id), settings)).await
    }

    /// Deletes a webhook with its backlog and its deliveries.
    async fn delete_webhook(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] id: ID,
    ) -> Result<ID> {
        call(ctx)?.webhooks().delete(uuid(&id)).await.map(|()| id)
    }

    /// Replaces a webhook's secret.
    async fn rotate_webhook_secret(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] id: ID,
        #[graphql(
            desc = "How long the old secret signs too, up to 7 days. With 0, every earlier secret stops at once.",
            default_with = "Some(0)"
        )]
        overlap_seconds: Option<i32>,
    ) -> Result<WebhookWithSecret> {
        let overlap_seconds = overlap_seconds.unwrap_or(0);
        reply_to_change(ctx, call(ctx)?.webhooks().rotate_secret(uuid(&id), overlap_seconds)).await
    }

    /// Sends a `ping` event to this webhook alone, whatever its filters.
    async fn ping_webhook(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] id: ID,
    ) -> Result<Delivery> {
        reply_to_change(ctx, call(ctx)?.webhooks().ping(uuid(&id))).await
    }

    /// Makes one more attempt at a failed, exhausted or dismissed delivery, with the same bytes.
    async fn replay_delivery(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The delivery's id.")] id: ID,
    ) -> Result<Delivery> {
        reply_to_change(ctx, call(ctx)?.webhooks().replay_delivery(uuid(&id))).await
    }

    /// Queues every exhausted delivery of this webhook again, behind live events, and returns how many.
    async fn replay_dead_letters(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] webhook_id: ID,
    ) -> Result<u64> {
        call(ctx)?.webhooks().replay_dead_letters(uuid(&webhook_id)).await
    }

    /// Takes this webhook's dead letters off the list without sending them, and says how many.
    async fn dismiss_dead_letters(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] webhook_id: ID,
    ) -> Result<u64> {
        call(ctx)?.webhooks().dismiss_dead_letters(uuid(&webhook_id)).await
    }

    /// Sends the matching events that arrived in this period again, behind live ones. Default `to`: now.
    async fn resend_events(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The webhook's id.")] webhook_id: ID,
        #[graphql(desc = "Events that arrived at this time or later.")] from: DateTime,
        #[graphql(desc = "Events that arrived before this time.")] to: Option<DateTime>,
    ) -> Result<bool> {
        let to = to.as_ref().map(|to| to.0.as_str());
        call(ctx)?.webhooks().resend_events(uuid(&webhook_id), &from.0, to).await.map(|()| true)
    }
}
