//! Filters by event type, category, group and device, and by conditions on the envelope.

use serde::{Deserialize, Serialize};

use super::Event;
use super::condition::Conditions;
use super::name::{self, Set};
use crate::infra::error::{Error, Result};

/// One entry of a `types` list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypePattern<'a> {
    Any,
    /// The pattern `alarm.*` is stored as `alarm.`.
    Prefix(&'a str),
    Exact(&'a str),
}

impl<'a> TypePattern<'a> {
    pub fn parse(text: &'a str) -> Self {
        match text.strip_suffix('*') {
            Some("") => Self::Any,
            Some(prefix) if prefix.ends_with('.') => Self::Prefix(prefix),
            _ => Self::Exact(text),
        }
    }
}

/// What a reader asked for, as opposed to what it may see. An empty list filters nothing, except that a
/// notice passes only if `types` names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    pub types: Set,
    pub categories: Set,
    pub groups: Set,
    pub devices: Set,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

/// The filter arguments of a subscription or of replay.
#[derive(Default)]
pub struct FilterInput {
    pub types: Option<Vec<String>>,
    pub categories: Option<Vec<String>>,
    pub devices: Option<Vec<String>>,
    pub conditions: Conditions,
}

impl FilterInput {
    /// A list of names that is given but empty is a mistake, not "everything".
    pub fn validate(self) -> Result<Filter> {
        let list = |field: &'static str, names: Option<Vec<String>>| match names {
            Some(names) if names.iter().all(String::is_empty) => Err(Error::InvalidFilter(
                format!("{field} must not be empty; leave it out to receive everything."),
            )),
            Some(names) => name::check_list(field, &names, |_| Ok(())).map(|()| names.into()),
            None => Ok(Set::default()),
        };
        Ok(Filter {
            types: list("types", self.types)?,
            categories: list("categories", self.categories)?,
            groups: Set::default(),
            devices: list("devices", self.devices)?,
            conditions: self.conditions,
        })
    }
}

impl Filter {
    #[inline]
    pub fn admits(&self, event: &Event) -> bool {
        self.mismatch(event).is_none()
    }

    /// The name of the first argument that excludes this event, or `None` if the event passes.
    #[inline]
    pub fn mismatch(&self, event: &Event) -> Option<&'static str> {
        if event.route.is_notice() && !self.names_type(&event.route.name) {
            return Some("types");
        }
        self.first_failed_test(event)
    }

    /// As [`admits`](Self::admits), for an event that another filter has already admitted. A notice need not
    /// be named twice.
    pub fn also_admits(&self, event: &Event) -> bool {
        self.first_failed_test(event).is_none()
    }

    #[inline]
    fn first_failed_test(&self, event: &Event) -> Option<&'static str> {
        let route = &event.route;
        let outside = |list: &Set, value| !list.is_empty() && !name::within(Some(list), value);
        if !self.types.is_empty() && !self.has_type(&route.name) {
            Some("types")
        } else if outside(&self.categories, Some(route.category.as_str())) {
            Some("categories")
        } else if !self.groups.is_empty()
            && !route.groups().any(|group| self.groups.contains(group))
        {
            Some("groups")
        } else if outside(&self.devices, route.device_uid.as_deref()) {
            Some("devices")
        } else if !self.conditions.hold_for(event) {
            // This comes last, because it is the only test that parses the envelope.
            Some("where")
        } else {
            None
        }
    }

    /// What stands for the filter in the key of a stored position, so it must not change.
    pub fn key_text(&self) -> String {
        let Self { types, categories, groups, devices, conditions } = self;
        let lists = serde_json::json!({"categories": categories, "devices": devices, "groups": groups, "types": types});
        lists.to_string() + conditions.text().unwrap_or_default()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a filter serializes")
    }

    #[inline]
    fn has_type(&self, name: &str) -> bool {
        self.names_type(name) || self.types.contains("*")
    }

    /// Looks up the few patterns that could match this name, so a long list costs no more than a short one.
    #[inline]
    fn names_type(&self, name: &str) -> bool {
        let mut prefixes = name.match_indices('.').map(|(at, _)| &name[..=at]);
        self.types.contains(name) || prefixes.any(|prefix| self.types.contains_joined(prefix, "*"))
    }

    pub fn stored_bytes(&self) -> usize {
        let lists = [&self.types, &self.categories, &self.groups, &self.devices];
        lists.map(Set::stored_bytes).iter().sum::<usize>() + self.conditions.stored_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_a_wildcard_only_alone_or_after_a_dot() {
        for (pattern, name, expected) in [
            ("*", "anything", true),
            ("alarm.*", "alarm.sos", true),
            ("alarm.*", "alarm.a.b", true),
            ("alarm.*", "alarm", false),
            ("alarm.*", "alarms.sos", false),
            ("alarm*", "alarm.sos", false),
            ("alarm.sos", "alarm.sos", true),
            ("alarm.sos", "Timer.sos", false),
        ] {
            let types = vec![pattern.to_owned(), "a".to_owned(), "alarm.z.*".to_owned()];
            let filter = Filter { types: types.into(), ..Filter::default() };
            assert_eq!(filter.has_type(name), expected, "{pattern} {name}");
        }
    }
}
