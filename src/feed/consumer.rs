//! A named consumer's position. It belongs to one caller, one feed and one name.

use std::time::Instant;

use uuid::Uuid;

use super::position_limits;
use super::position_store::{PositionStore, TOUCH_INTERVAL};
use super::position_table::{Consumer, Holder, NewPosition, QuietSpan, StoredFilter};
use super::receipt::ConsumerKey;
use super::target::Target;
use crate::access::Grant;
use crate::event::{EventId, Filter, name};
use crate::infra::db::Session;
use crate::infra::digest;
use crate::infra::error::Result;
use crate::limits;

/// When a named consumer's position moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acknowledgement {
    Explicit,
    OnReceipt,
}

pub struct ConsumerRequest<'a> {
    pub name: &'a str,
    pub target: &'a Target,
    pub filter: &'a Filter,
    /// Where the consumer starts if it is new.
    pub start: EventId,
}

/// A consumer's position, while a subscription or a replay uses it.
pub struct OpenConsumer {
    pub key: ConsumerKey,
    /// Where its reader starts.
    pub cursor: EventId,
    quiet: QuietSpan,
    saved_at: Instant,
}

impl OpenConsumer {
    /// Fetches the position, or stores it if the caller has room for it.
    pub async fn open(
        store: &PositionStore,
        session: &Session,
        caller: &Grant,
        request: ConsumerRequest<'_>,
    ) -> Result<Self> {
        let ConsumerRequest { name, target, filter, start } = request;
        name::check("consumer", name, name::id)?;
        for (field, id) in [("userId", &target.user_id), ("groupId", &target.group_id)] {
            if let Some(id) = id {
                name::check(field, id, name::id)?;
            }
        }
        let json = filter.to_json();
        limits::CONSUMER_FILTER.check("consumer", json.len())?;
        let filter_digest = filter_digest(caller, target, filter)?;
        let key = ConsumerKey::new(caller, target, name);
        let consumer = Consumer {
            name: name.to_owned(),
            caller: caller.to_string(),
            target: target.clone(),
            feeds: target.feeds_to_read(caller)?,
        };
        let mut position = NewPosition {
            key: key.position,
            is_named: true,
            start,
            may_create: false,
            holder: Some(Holder::of(caller, Some(consumer))),
            filter: Some(StoredFilter { json, digest: filter_digest }),
            format_1_key: Some(key_with_filter(
                caller,
                target,
                filter,
                &format!("consumer {name}"),
            )?),
        };
        // This runs twice for a new name.
        loop {
            if let Some(cursor) = store.open(position.clone()).await? {
                let quiet = QuietSpan { filter_digest, after: cursor, upto: cursor };
                return Ok(Self { key, cursor, quiet, saved_at: Instant::now() });
            }
            Box::pin(position_limits::check_room_for_named(session, caller)).await?;
            position.may_create = true;
        }
    }

    /// The reader has been sent the event at `cursor`, or has skipped to there.
    pub(super) fn note_sent(&mut self, cursor: EventId) {
        self.quiet.after = cursor;
        self.quiet.upto = cursor;
    }

    /// Stores that no event for this consumer lies between the last one that it was sent and `cursor`.
    pub(super) fn note_quiet(&mut self, store: &PositionStore, cursor: EventId) {
        if cursor > self.quiet.upto || self.saved_at.elapsed() > TOUCH_INTERVAL {
            self.quiet.upto = cursor;
            self.saved_at = Instant::now();
            store.save_quiet_span(self.key.position, self.quiet);
        }
    }
}

/// Stands for all that decides which events a reader is sent. One user's tokens share a consumer, but may see
/// different events. So a quiet span holds only for a reader with the same digest.
pub fn filter_digest(caller: &Grant, target: &Target, filter: &Filter) -> Result<Uuid> {
    let rights = serde_json::json!([
        target.feeds_to_read(caller)?,
        caller.scopes,
        caller.group_limit(),
        caller.device_limit()
    ]);
    Ok(digest::of([filter.to_json(), rights.to_string()]))
}

/// The key of an unnamed position. In 0.1.0, a named position had such a key too. It must not change.
pub(super) fn key_with_filter(
    caller: &Grant,
    target: &Target,
    filter: &Filter,
    name: &str,
) -> Result<Uuid> {
    let feed_key = target.named_feeds(caller)?.first().map_or(0, |feed| feed.key);
    Ok(digest::of([&caller.subject().to_string(), &feed_key.to_string(), &filter.key_text(), name]))
}
