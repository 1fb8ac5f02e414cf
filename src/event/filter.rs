//! Filters by event type, category, group and device.

use super::Route;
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

/// What a consumer asked for, as opposed to what it may see. An empty list filters nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Filter {
    pub types: Set,
    pub categories: Set,
    pub groups: Set,
    pub devices: Set,
}

impl Filter {
    /// A reader's filter. A list that is given but empty is a mistake, not "everything".
    pub fn of_reader(types: Option<Vec<String>>, categories: Option<Vec<String>>) -> Result<Self> {
        let list = |field: &'static str, names: Option<Vec<String>>| match names {
            Some(names) if names.iter().all(String::is_empty) => Err(Error::InvalidFilter(
                format!("{field} must not be empty; leave it out to receive everything."),
            )),
            Some(names) => name::check_list(field, &names, |_| Ok(())).map(|()| names.into()),
            None => Ok(Set::default()),
        };
        let types = list("types", types)?;
        let categories = list("categories", categories)?;
        Ok(Self { types, categories, ..Self::default() })
    }

    #[inline]
    pub fn admits(&self, route: &Route) -> bool {
        self.mismatch(route).is_none()
    }

    /// The name of the first list that excludes this event, or `None` if the event passes.
    #[inline]
    pub fn mismatch(&self, route: &Route) -> Option<&'static str> {
        let outside = |list: &Set, value| !list.is_empty() && !name::within(Some(list), value);
        if !self.types.is_empty() && !self.has_type(&route.name) {
            Some("types")
        } else if outside(&self.categories, Some(route.category.as_str())) {
            Some("categories")
        } else if outside(&self.groups, route.group_id.as_deref()) {
            Some("groups")
        } else if outside(&self.devices, route.device_uid.as_deref()) {
            Some("devices")
        } else {
            None
        }
    }

    /// Looks up the few patterns that could match this name, so a long list costs no more than a short one.
    #[inline]
    fn has_type(&self, name: &str) -> bool {
        let mut prefixes = name.match_indices('.').map(|(at, _)| &name[..=at]);
        self.types.contains(name)
            || self.types.contains("*")
            || prefixes.any(|prefix| self.types.contains_joined(prefix, "*"))
    }

    pub fn stored_bytes(&self) -> usize {
        [&self.types, &self.categories, &self.groups, &self.devices]
            .map(Set::stored_bytes)
            .iter()
            .sum()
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
            let filter = Filter::of_reader(Some(types), None).unwrap();
            assert_eq!(filter.has_type(name), expected, "{pattern} {name}");
        }
    }
}
