//! The fields of `Subscription`. Each resolver stores its arguments for the engine and yields one
//! placeholder message, which becomes the subscription's [template](crate::api::graphql::template).

use async_graphql::{Context, ID, SimpleObject};
use futures::Stream;

use super::context::{Resume, call, request_data};
use super::events::EventMessage;
use crate::event::{EventId, Filter, name};
use crate::feed::{PositionName, SubscriptionRequest, Target};
use crate::infra::error::{Error, Result};

/// An event on a user's feed.
#[derive(SimpleObject)]
struct UserFeedMessage {
    /// Whose feed this is.
    user_id: String,
    #[graphql(flatten)]
    event: EventMessage,
}

/// An event on a group's feed.
#[derive(SimpleObject)]
struct GroupFeedMessage {
    /// Whose feed this is.
    group_id: String,
    #[graphql(flatten)]
    event: EventMessage,
}

pub struct Subscription;

/// Live events: each matching one once and in id order, with no seam between history and now.
#[async_graphql::Subscription]
impl Subscription {
    /// The token's own user. A backend token names the user instead.
    async fn subscribe_user_feed(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Default: the token's user.")] user_id: Option<String>,
        #[graphql(desc = "Start after this cursor. Default: now.")] since: Option<ID>,
        #[graphql(desc = "Event names, `prefix.*` or `*`.")] types: Option<Vec<String>>,
        #[graphql(desc = "Only events of these categories.")] categories: Option<Vec<String>>,
        #[graphql(desc = "Resume from the position stored under this name.")] consumer: Option<
            String,
        >,
    ) -> Result<impl Stream<Item = UserFeedMessage> + use<>> {
        let (target, user_id) = Target::user(&call(ctx)?.caller, user_id)?;
        let event =
            store_request(ctx, target, since, Filter::of_reader(types, categories)?, consumer)?;
        Ok(futures::stream::iter([UserFeedMessage { user_id, event }]))
    }

    /// The feed of one of the token's groups.
    async fn subscribe_group_feed(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "The group.")] group_id: String,
        #[graphql(desc = "Start after this cursor. Default: now.")] since: Option<ID>,
        #[graphql(desc = "Event names, `prefix.*` or `*`.")] types: Option<Vec<String>>,
        #[graphql(desc = "Only events of these categories.")] categories: Option<Vec<String>>,
        #[graphql(desc = "Resume from the position stored under this name.")] consumer: Option<
            String,
        >,
    ) -> Result<impl Stream<Item = GroupFeedMessage> + use<>> {
        let target = Target::group(&call(ctx)?.caller, &group_id)?;
        let event =
            store_request(ctx, target, since, Filter::of_reader(types, categories)?, consumer)?;
        Ok(futures::stream::iter([GroupFeedMessage { group_id, event }]))
    }

    /// Everything that the token may see, each event once.
    async fn subscribe_events(
        &self,
        ctx: &Context<'_>,
        #[graphql(desc = "Start after this cursor. Default: now.")] since: Option<ID>,
        #[graphql(desc = "Event names, `prefix.*` or `*`.")] types: Option<Vec<String>>,
        #[graphql(desc = "Only events of these categories.")] categories: Option<Vec<String>>,
        #[graphql(desc = "Resume from the position stored under this name.")] consumer: Option<
            String,
        >,
    ) -> Result<impl Stream<Item = EventMessage> + use<>> {
        let event = store_request(
            ctx,
            Target::Everything,
            since,
            Filter::of_reader(types, categories)?,
            consumer,
        )?;
        Ok(futures::stream::iter([event]))
    }
}

/// Stores the request for the engine to open, and returns the placeholder event.
fn store_request(
    ctx: &Context,
    target: Target,
    since: Option<ID>,
    filter: Filter,
    consumer: Option<String>,
) -> Result<EventMessage> {
    let since = since.map(|id| EventId::parse_cursor("since", &id)).transpose()?;
    let mut request = SubscriptionRequest { target, since, filter, name: None };
    let shared = request_data(ctx);
    match (shared.resume, consumer) {
        (Resume::Stored(_), Some(consumer)) => {
            name::check("consumer", &consumer, name::id)?;
            request.name = Some(PositionName::Consumer(consumer));
        }
        (_, Some(_)) => {
            let cause = "needs graphql-transport-ws; use `since` on this transport";
            return Err(Error::invalid("consumer", cause));
        }
        (Resume::Stored(id), None) => request.name = id.map(PositionName::Operation),
        (Resume::After(last), None) => request.since = since.max(Some(last)),
        (Resume::Never, None) => {}
    }
    *shared.feed_request.lock() = Some(request);
    Ok(EventMessage::markers())
}
