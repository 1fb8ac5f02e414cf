//! A receipt names a consumer's position and a cursor, so that acknowledging it needs no query first.
//!
//! Its text is the consumer's id, a check value, a dot and the cursor. The position's key is made from that id
//! and from whoever sends the receipt. So no receipt, real or made up, can move someone else's position. The
//! check value only lets the gateway tell a caller that a receipt is not theirs.

use uuid::Uuid;

use super::target::Target;
use crate::access::Grant;
use crate::event::EventId;
use crate::infra::digest;
use crate::infra::error::{Error, Result};

/// Names one of a caller's consumers: a name on a feed, whatever the filters. It is stored, so it must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConsumerKey {
    id: Uuid,
    /// The key of its row in the positions table.
    pub position: Uuid,
}

impl ConsumerKey {
    pub fn new(caller: &Grant, target: &Target, name: &str) -> Self {
        let [user, group] =
            [&target.user_id, &target.group_id].map(|id| id.as_deref().unwrap_or_default());
        Self::of_id(caller, digest::of([user, group, name]))
    }

    fn of_id(caller: &Grant, id: Uuid) -> Self {
        Self { id, position: digest::of([caller.subject(), id]) }
    }

    fn check_value(self) -> String {
        hex::encode(&self.position.as_bytes()[..4])
    }

    /// The receipt that moves this consumer up to and including `cursor`.
    pub fn receipt(self, cursor: impl std::fmt::Display) -> String {
        format!("{}{}.{cursor}", self.id.simple(), self.check_value())
    }

    /// Reads a receipt, which must have been given to this caller.
    pub fn read_receipt(caller: &Grant, receipt: &str) -> Result<(Self, EventId)> {
        let parse = || {
            let (consumer, cursor) = receipt.split_once('.')?;
            let (id, check_value) = consumer.split_at_checked(uuid::fmt::Simple::LENGTH)?;
            Some((Self::of_id(caller, id.parse().ok()?), check_value, cursor.parse().ok()?))
        };
        let (key, check_value, cursor) = parse().ok_or_else(|| {
            Error::invalid("receipt", "must be the `receipt` of a message or a page")
        })?;
        if check_value != key.check_value() {
            return Err(Error::NotFound("consumer"));
        }
        Ok((key, cursor))
    }
}
