//! A webhook as it is stored, and the rules for its settings.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer};
use uuid::Uuid;

use super::{AddressGuard, RetryPolicy, Secret, Signer};
use crate::access::{Client, EnvelopeFormat};
use crate::event::limited_json::optional_list;
use crate::event::name::{self, Set};
use crate::event::{ConditionInput, Conditions, EventId, Feed, Filter};
use crate::infra::budget::{Owner, OwnerKind};
use crate::infra::error::{Error, Result};
use crate::infra::keys::Cipher;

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
    pub(super) secret: Vec<u8>,
    pub(super) previous_secret: Option<Vec<u8>>,
    pub(super) overlap_ends_at: Option<DateTime<Utc>>,
    pub(super) starts_after: EventId,
    pub version: i32,
    pub created_at: DateTime<Utc>,
    pub(super) cursor: EventId,
    pub last_success_at: Option<DateTime<Utc>>,
    pub failing_since: Option<DateTime<Utc>>,
    pub missed_events_before: Option<DateTime<Utc>>,
    pub(super) has_retries: bool,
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

/// A webhook's settings. One that is left out keeps its value, or takes its default.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// https. Required for a new webhook; an empty one later pauses it.
    pub url: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub description: Option<Option<String>>,
    /// False pauses the webhook. It keeps its place, and later continues from it.
    pub active: Option<bool>,
    /// Event names, `prefix.*` or `*`. Empty: all that the client's scopes allow. Also accepted as `events`.
    #[serde(alias = "events", default, deserialize_with = "optional_list")]
    pub types: Option<Vec<String>>,
    /// Device uids. Empty: no device filter.
    #[serde(default, deserialize_with = "optional_list")]
    pub devices: Option<Vec<String>>,
    /// Group ids. Empty: no group filter.
    #[serde(default, deserialize_with = "optional_list")]
    pub groups: Option<Vec<String>>,
    /// Conditions on the envelope, all of which must hold. Empty: none.
    #[serde(rename = "where", default, deserialize_with = "optional_list")]
    pub conditions: Option<Vec<ConditionInput>>,
    pub retry_policy: Option<RetryPolicy>,
    /// Retries after the first attempt, 0 to 10.
    pub max_retries: Option<i32>,
    /// The waits in seconds, for the custom policy only.
    pub retry_schedule: Option<Vec<i32>>,
    /// Requests in flight to this endpoint across all nodes, 1 to 64.
    pub max_concurrency: Option<i32>,
    /// Only when creating: start after this cursor instead of now.
    pub since: Option<String>,
    /// Only when changing: refuse unless the webhook is at this version.
    pub expected_version: Option<i32>,
}

/// Tells an explicit null from a missing field.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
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
            secret: Vec::new(),
            previous_secret: None,
            overlap_ends_at: None,
            starts_after,
            version: 1,
            created_at: Utc::now(),
            cursor: starts_after,
            last_success_at: None,
            failing_since: None,
            missed_events_before: None,
            has_retries: false,
        })
    }

    pub fn is_active(&self) -> bool {
        self.active && !self.url.is_empty()
    }

    /// What it counts for in the limit on the size of an organization's webhooks.
    pub fn stored_bytes(&self) -> usize {
        self.url.len()
            + self.description.as_ref().map_or(0, String::len)
            + self.filter.stored_bytes()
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

    pub(super) fn apply(&mut self, settings: Settings, guard: &AddressGuard) -> Result<()> {
        self.apply_retries(&settings)?;
        if let Some(url) = settings.url {
            if !url.is_empty() {
                guard.check(&url)?;
            }
            self.url = url;
        }
        if let Some(description) = settings.description {
            name::check("description", description.as_deref().unwrap_or(""), name::description)?;
            self.description = description;
        }
        if let Some(active) = settings.active {
            self.active = active;
            if active {
                self.paused_reason = None;
            }
        }
        let Filter { types, groups, devices, .. } = &mut self.filter;
        let lists: [(_, _, _, name::Check); _] = [
            ("types", settings.types, types, name::ascii),
            ("groups", settings.groups, groups, name::id),
            ("devices", settings.devices, devices, name::id),
        ];
        for (field, names, list, rule) in lists {
            let Some(names) = names else { continue };
            name::check_list(field, &names, rule)?;
            *list = names.into();
        }
        if let Some(conditions) = settings.conditions {
            self.filter.conditions = Conditions::new(conditions)?;
        }
        self.max_concurrency = settings.max_concurrency.unwrap_or(self.max_concurrency);
        if !(1..=64).contains(&self.max_concurrency) {
            return Err(Error::invalid("maxConcurrency", "must be from 1 to 64"));
        }
        Ok(())
    }

    /// Changing the policy or the schedule resets the number of retries to its default, unless
    /// `max_retries` is given too.
    fn apply_retries(&mut self, settings: &Settings) -> Result<()> {
        let policy = settings.retry_policy.unwrap_or(self.retry_policy);
        let custom = settings.retry_schedule.as_deref();
        let is_same = policy == self.retry_policy && custom.is_none();
        if !is_same || settings.max_retries.is_some() {
            let kept = (is_same && policy == RetryPolicy::Custom).then_some(&*self.retry_schedule);
            self.retry_schedule = policy.schedule(settings.max_retries, custom.or(kept))?;
            self.retry_policy = policy;
        }
        Ok(())
    }

    /// Gives the webhook a new secret. The one that it had also signs until `overlap_ends_at`.
    pub(super) fn renew_secret(
        &mut self,
        cipher: &Cipher,
        overlap_ends_at: Option<DateTime<Utc>>,
    ) -> Secret {
        let secret = Secret::generate();
        let sealed = cipher.seal(self.id.as_bytes(), secret.expose().as_bytes());
        let previous = std::mem::replace(&mut self.secret, sealed);
        (self.previous_secret, self.overlap_ends_at) =
            overlap_ends_at.map(|end| (previous, end)).unzip();
        secret
    }

    pub(super) fn signer(&self, cipher: &Cipher) -> Option<Signer> {
        let open = |sealed: &[u8]| {
            String::from_utf8(cipher.open(self.id.as_bytes(), sealed)?).ok()?.parse().ok()
        };
        let signer = Signer::new(&open(&self.secret)?);
        Some(match self.previous_secret.as_deref().and_then(open).zip(self.overlap_ends_at) {
            Some((previous, until)) => signer.overlapping(previous, until),
            None => signer,
        })
    }
}
