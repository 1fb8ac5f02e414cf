//! The settings that a caller gives for a webhook, and the rules for them.

use chrono::Utc;
use serde::{Deserialize, Deserializer};

use super::headers::{HeaderInput, Headers};
use super::{AddressGuard, OrderKey, RetryPolicy, Webhook, type_mistakes};
use crate::catalogue::Catalogue;
use crate::event::limited_json::optional_list;
use crate::event::{ConditionInput, Conditions, Filter, name};
use crate::infra::error::{Error, Result};
use crate::infra::keys::Cipher;

const MAX_RATE_PER_SECOND: i32 = 100_000;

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
    /// Requests of every kind to this endpoint, across all nodes. Null: no limit.
    #[serde(default, deserialize_with = "present")]
    pub rate_per_second: Option<Option<i32>>,
    pub order_by: Option<OrderKey>,
    /// They replace all of the webhook's custom headers.
    #[serde(default, deserialize_with = "optional_list")]
    pub headers: Option<Vec<HeaderInput>>,
    /// Only when creating: start after this cursor instead of now.
    pub since: Option<String>,
    /// Only when changing: refuse unless the webhook is at this version.
    pub expected_version: Option<i32>,
}

/// Tells an explicit null from a missing field.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// What it takes to check and store settings.
#[derive(Clone, Copy)]
pub(super) struct SettingsContext<'a> {
    pub guard: &'a AddressGuard,
    pub cipher: &'a Cipher,
    pub catalogue: &'a Catalogue,
}

impl Webhook {
    /// The webhook must already have the version that it will be stored with.
    pub(super) fn apply(&mut self, mut settings: Settings, context: SettingsContext) -> Result<()> {
        let schedule_before = self.retry_schedule.clone();
        let order_before = self.order_by;
        self.apply_retries(&settings)?;
        self.apply_pace(&settings)?;
        if self.retry_schedule != schedule_before || self.order_by != order_before {
            self.schedule_version = self.version;
        }

        let filter = changed_filter(&self.filter, &mut settings, context.catalogue)?;
        if filter != self.filter {
            self.filter = filter;
            self.filter_changed_at = Some(Utc::now());
        }

        if let Some(url) = settings.url {
            if !url.is_empty() {
                context.guard.check(&url)?;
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
        if let Some(headers) = settings.headers {
            self.headers = Headers::new(headers, context.cipher, self.id)?;
        }
        Ok(())
    }

    fn apply_pace(&mut self, settings: &Settings) -> Result<()> {
        self.max_concurrency = settings.max_concurrency.unwrap_or(self.max_concurrency);
        if !(1..=64).contains(&self.max_concurrency) {
            return Err(Error::invalid("maxConcurrency", "must be from 1 to 64"));
        }
        self.rate_per_second = settings.rate_per_second.unwrap_or(self.rate_per_second);
        if self.rate_per_second.is_some_and(|rate| !(1..=MAX_RATE_PER_SECOND).contains(&rate)) {
            return Err(Error::invalid("ratePerSecond", "must be from 1 to 100000, or null"));
        }
        self.order_by = settings.order_by.unwrap_or(self.order_by);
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
}

/// Takes the filters out of `settings`.
fn changed_filter(
    before: &Filter,
    settings: &mut Settings,
    catalogue: &Catalogue,
) -> Result<Filter> {
    let mut filter = before.clone();
    if let Some(types) = settings.types.take() {
        name::check_list("types", &types, name::ascii)?;
        type_mistakes::check(&types, catalogue)?;
        filter.types = types.into();
    }
    let lists = [
        ("groups", settings.groups.take(), &mut filter.groups),
        ("devices", settings.devices.take(), &mut filter.devices),
    ];
    for (field, ids, list) in lists {
        let Some(ids) = ids else { continue };
        name::check_list(field, &ids, name::id)?;
        *list = ids.into();
    }
    if let Some(conditions) = settings.conditions.take() {
        filter.conditions = Conditions::new(conditions)?;
    }
    Ok(filter)
}
