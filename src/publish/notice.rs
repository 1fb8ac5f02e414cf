//! Notices: the events that the gateway itself publishes about a webhook.
//!
//! A notice goes through the outbox, so it commits together with the change that it tells of. Its row has a
//! form that `feedgate.publish` never writes.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::to_raw_value;
use uuid::Uuid;

use super::EventInput;
use crate::access::Organization;
use crate::event::Draft;
use crate::infra::error::Result;

/// No caller can publish an event whose name starts with this.
pub(super) const RESERVED_PREFIX: &str = "feedgate.";

#[derive(Serialize, Deserialize)]
pub struct Notice {
    /// The client that may see it. This must stay the first field.
    notice_for: Uuid,
    event: String,
    level: String,
    timestamp: String,
    data: Value,
    /// A write whose outcome is unknown is made again, and must not publish the notice twice.
    key: Uuid,
}

impl Notice {
    /// `name` is the part of the event's name after `feedgate.`.
    pub fn new(client: Uuid, name: &str, level: &str, data: Value) -> Self {
        Self {
            notice_for: client,
            event: format!("{RESERVED_PREFIX}{name}"),
            level: level.to_owned(),
            timestamp: Utc::now().to_rfc3339(),
            data,
            key: Uuid::new_v4(),
        }
    }

    pub fn to_outbox_row(&self) -> String {
        serde_json::to_string(self).expect("plain data serializes")
    }

    pub(super) fn is_outbox_row(input: &str) -> bool {
        input.starts_with(r#"{"notice_for":"#)
    }

    pub(super) fn draft(self, organization: &Organization) -> Result<Draft> {
        let input = EventInput {
            event: self.event.into(),
            category: Some("feedgate".into()),
            level: Some(self.level),
            timestamp: Some(self.timestamp),
            data: to_raw_value(&self.data).ok(),
            idempotency_key: Some(self.key.to_string()),
            ..EventInput::default()
        };
        let mut draft = input.draft(organization)?;
        draft.route.notice_for = Some(self.notice_for.into());
        Ok(draft)
    }
}
