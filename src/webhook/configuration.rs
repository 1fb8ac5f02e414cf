//! A webhook as it is stored.

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

use super::headers::Headers;
use super::secrets::Secrets;
use super::sender_state::SenderState;
use super::{OrderKey, RetryPolicy};
use crate::access::{Client, EnvelopeFormat};
use crate::event::name::Set;
use crate::event::{Conditions, EventId, Feed, Filter};
use crate::infra::budget::{Owner, OwnerKind};
use crate::infra::error::Result;

/// Selects [`Webhook`]s; `w` is the webhook and `c` its cursor.
macro_rules! select_webhooks {
    ($rest:literal) => {
        concat!(
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/src/webhook/sql/select_webhooks.sql"
            )),
            $rest
        )
    };
}
pub(super) use select_webhooks;

#[derive(Clone, sqlx::FromRow)]
pub struct Webhook {
    pub id: Uuid,
    pub organization: String,
    pub client_id: Uuid,
    pub url: String,
    pub description: Option<String>,
    pub(super) active: bool,
    pub paused_reason: Option<String>,
    #[sqlx(flatten, try_from = "FilterColumns")]
    pub filter: Filter,
    pub retry_policy: RetryPolicy,
    pub retry_schedule: Vec<i32>,
    pub max_concurrency: i32,
    pub rate_per_second: Option<i32>,
    pub order_by: OrderKey,
    #[sqlx(flatten)]
    pub headers: Headers,
    #[sqlx(flatten)]
    pub secrets: Secrets,
    /// The version at which the retry schedule or the order last changed.
    pub(super) schedule_version: i32,
    /// The filter has been as it is since this time, and perhaps for longer.
    pub(super) filter_changed_at: Option<DateTime<Utc>>,
    pub(super) starts_after: EventId,
    pub version: i32,
    pub created_at: DateTime<Utc>,
    pub(super) cursor: EventId,
    pub last_success_at: Option<DateTime<Utc>>,
    pub failing_since: Option<DateTime<Utc>>,
    pub missed_events_before: Option<DateTime<Utc>>,
    #[sqlx(json)]
    pub(super) sender_state: SenderState,
    #[sqlx(flatten)]
    pub(super) stored_work: StoredWork,
}

/// Which kinds of rows were waiting to be sent when the webhook was loaded.
#[derive(Clone, Copy, Default, sqlx::FromRow)]
pub(super) struct StoredWork {
    pub has_retries: bool,
    pub has_ping: bool,
    pub has_bulk: bool,
    pub has_ordered: bool,
}

#[derive(sqlx::FromRow)]
struct FilterColumns {
    types: Set,
    groups: Set,
    devices: Set,
    conditions: Conditions,
}

impl From<FilterColumns> for Filter {
    fn from(FilterColumns { types, groups, devices, conditions }: FilterColumns) -> Self {
        Self { types, groups, devices, conditions, categories: Set::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Healthy,
    Failing,
    Held,
    Paused,
}

impl Webhook {
    /// A webhook with the default settings. It has no URL or secret yet.
    pub(super) fn new(client: &Client, starts_after: EventId) -> Result<Self> {
        let retry_policy = match client.envelope {
            EnvelopeFormat::V1 => RetryPolicy::Exponential,
            EnvelopeFormat::Partner => RetryPolicy::Stepped,
        };
        Ok(Self {
            // The second half of this id must be random, because `delivery::id` makes delivery ids from it.
            id: Uuid::new_v4(),
            organization: client.organization.clone(),
            client_id: client.id,
            url: String::new(),
            description: None,
            active: true,
            paused_reason: None,
            filter: Filter::default(),
            retry_policy,
            retry_schedule: retry_policy.schedule(None, None)?,
            max_concurrency: 1,
            rate_per_second: None,
            order_by: OrderKey::None,
            headers: Headers::default(),
            secrets: Secrets::default(),
            schedule_version: 0,
            filter_changed_at: None,
            starts_after,
            version: 1,
            created_at: Utc::now(),
            cursor: starts_after,
            last_success_at: None,
            failing_since: None,
            missed_events_before: None,
            sender_state: SenderState::default(),
            stored_work: StoredWork::default(),
        })
    }

    pub fn is_active(&self) -> bool {
        self.active && !self.url.is_empty()
    }

    pub fn health(&self) -> Health {
        if !self.is_active() {
            Health::Paused
        } else if self.held_until().is_some() {
            Health::Held
        } else if self.failing_since.is_some() {
            Health::Failing
        } else {
            Health::Healthy
        }
    }

    /// When it is tried next, if it is held.
    pub fn held_until(&self) -> Option<DateTime<Utc>> {
        let now = Utc::now();
        let hold = self.sender_state.hold.filter(|_| self.is_active())?;
        // An edit ends the wait, and the worker may not have stored that yet.
        let until = if hold.version == self.version { hold.until } else { now };
        (hold.is_down() || until > now).then_some(until.max(now))
    }

    /// No event up to this cursor is waiting for its first attempt, unless it has a delivery.
    pub(super) fn nothing_waits_until(&self) -> EventId {
        let quiet = self.sender_state.quiet.filter(|quiet| quiet.version == self.version);
        quiet.map_or(self.cursor, |quiet| quiet.upto.max(self.cursor))
    }

    /// What it counts for in the limit on the size of an organization's webhooks.
    pub fn stored_bytes(&self) -> usize {
        self.url.len()
            + self.description.as_ref().map_or(0, String::len)
            + self.filter.stored_bytes()
            + self.headers.stored_bytes()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.stored_bytes()
    }

    /// The webhooks of one client have one share of the node.
    pub(super) fn owner(&self) -> Owner {
        Owner::new(Feed::organization(&self.organization).key, OwnerKind::Webhooks, self.client_id)
    }

    /// The narrowest feed that has all of this webhook's events.
    pub(super) fn feed(&self) -> Feed {
        match &*self.filter.groups {
            [group] => Feed::about_group(&self.organization, group),
            _ => Feed::organization(&self.organization),
        }
    }
}
