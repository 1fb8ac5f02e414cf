//! An event as a publisher gives it, and the rules that turn it into a draft for the log.

use std::fmt::Display;

use chrono::Utc;
use compact_str::CompactString;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::access::Organization;
use crate::event::json::{self, Payload};
use crate::event::limited_json::optional_list;
use crate::event::{Device, Draft, Feed, Fields, Recipients, Route, name, parse_time};
use crate::infra::digest;
use crate::infra::error::{Error, Problem, Result};
use crate::limits;

/// An event to publish.
#[derive(Default, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase", deny_unknown_fields)]
pub struct EventInput {
    pub event: CompactString,
    /// Default: the catalogue's category for this event, else the part of `event` before its first dot.
    pub category: Option<CompactString>,
    pub group_id: Option<CompactString>,
    pub user_id: Option<CompactString>,
    /// Default: every feed whose id is set.
    pub feeds: Option<Vec<FeedChoice>>,
    /// More user feeds that get this event. The envelope does not list them.
    #[serde(default, alias = "to_users", deserialize_with = "optional_list")]
    pub to_users: Option<Vec<String>>,
    #[serde(default, alias = "to_groups", deserialize_with = "optional_list")]
    pub to_groups: Option<Vec<String>>,
    pub device: Option<Device>,
    /// When it happened, with an explicit offset. Default: now.
    pub timestamp: Option<String>,
    /// Default: INFO.
    pub level: Option<String>,
    pub request_id: Option<String>,
    pub batch_id: Option<String>,
    pub error: Option<Box<RawValue>>,
    /// Default: {}.
    pub data: Option<Box<RawValue>>,
    /// Publishing the same key again within 24 hours returns the first event.
    pub idempotency_key: Option<String>,
}

json::deserialize_from_object_only!(EventInput, "an event as a JSON object");

/// `variant_identifier` accepts only `"USER"`, where serde would otherwise also take `{"USER": null}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(variant_identifier, rename_all = "UPPERCASE")]
pub enum FeedChoice {
    User,
    Group,
}

impl EventInput {
    pub fn draft(self, organization: &Organization) -> Result<Draft> {
        self.check_names()?;
        let category = match self.category {
            Some(ref category) => category.clone(),
            None => default_category(organization, &self.event)?,
        };
        let to_user = self.goes_to(FeedChoice::User, self.user_id.is_some())?;
        let to_group = self.goes_to(FeedChoice::Group, self.group_id.is_some())?;
        let data = self.data.map_or_else(|| Ok(Payload::empty_object()), Payload::object);
        let data = data.map_err(|cause| invalid_payload("data", cause))?;
        let error = self.error.map(Payload::new).transpose();
        let error = error.map_err(|cause| invalid_payload("error", cause))?;

        let timestamp = self.timestamp.as_deref().map_or_else(|| Ok(Utc::now()), parse_time);
        let timestamp = timestamp.map_err(|cause| invalid("timestamp", cause))?;

        let id = &organization.id;
        let route = Route {
            organization: id.clone(),
            organization_feed: organization.feed.key,
            user_feed: self.user_id.as_ref().map(|user| Feed::user(id, user).key),
            group_feed: self.group_id.as_ref().map(|group| Feed::group(id, group).key),
            user_id: self.user_id,
            group_id: self.group_id,
            device_uid: self.device.as_ref().map(|device| device.uid.clone()),
            category,
            name: self.event,
            to_user,
            to_group,
            recipients: Recipients::new(
                id,
                self.to_users.unwrap_or_default().into(),
                self.to_groups.unwrap_or_default().into(),
            ),
            notice_for: None,
        };
        let fields = Fields {
            timestamp,
            level: self.level.as_deref().unwrap_or("INFO"),
            request_id: self.request_id.as_deref(),
            batch_id: self.batch_id.as_deref(),
            error: error.as_ref(),
            data: &data,
            device: self.device.as_ref(),
        };
        let key = self.idempotency_key.map(|key| digest::of([id.as_str(), &key]));
        let draft = Draft::new(route, &fields, key);
        limits::ENVELOPE.check("data", draft.size())?;
        Ok(draft)
    }

    fn check_names(&self) -> Result<()> {
        let device = self.device.as_ref();
        let names: [(_, Option<&str>, name::Check); _] = [
            ("event", Some(&self.event), name::ascii),
            ("category", self.category.as_deref(), name::ascii),
            ("groupId", self.group_id.as_deref(), name::id),
            ("userId", self.user_id.as_deref(), name::id),
            ("device.uid", device.map(|device| &*device.uid), name::id),
            ("device.imei", device.and_then(|device| device.imei.as_deref()), name::id),
            ("level", self.level.as_deref(), name::id),
            ("requestId", self.request_id.as_deref(), name::id),
            ("batchId", self.batch_id.as_deref(), name::id),
            ("idempotencyKey", self.idempotency_key.as_deref(), name::id),
        ];
        for (field, value, rule) in names {
            if let Some(value) = value {
                rule(value).map_err(|cause| invalid(field, cause))?;
            }
        }
        for (field, ids) in [("toUsers", &self.to_users), ("toGroups", &self.to_groups)] {
            let ids = ids.as_deref().unwrap_or_default();
            limits::LIST_ENTRIES.check(field, ids.len())?;
            for (index, id) in ids.iter().enumerate() {
                name::id(id).map_err(|cause| invalid(&format!("{field}[{index}]"), cause))?;
            }
        }
        Ok(())
    }

    fn goes_to(&self, feed: FeedChoice, has_id: bool) -> Result<bool> {
        match self.feeds.as_ref().map(|feeds| feeds.contains(&feed)) {
            Some(true) if !has_id => Err(invalid("feeds", "names a feed whose id is not set")),
            chosen => Ok(chosen.unwrap_or(has_id)),
        }
    }
}

fn default_category(organization: &Organization, event: &str) -> Result<CompactString> {
    let catalogue = organization.catalogue();
    let listed = catalogue.get(event).map(|entry| entry.category.as_str());
    let prefix =
        event.split_once('.').map(|(prefix, _)| prefix).filter(|prefix| !prefix.is_empty());
    listed.or(prefix).map(Into::into).ok_or_else(|| {
        invalid("category", "is required: the event is not in the catalogue and has no dot")
    })
}

fn invalid(field: &str, cause: impl Display) -> Error {
    Error::InvalidEvent(Problem::in_field(field, cause))
}

fn invalid_payload(field: &str, error: json::PayloadError) -> Error {
    match error {
        json::PayloadError::TooDeep => limits::PAYLOAD_DEPTH.refuse(field),
        _ => invalid(field, error),
    }
}
