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

    fn matches(self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Prefix(prefix) => name.starts_with(prefix),
            Self::Exact(exact) => name == exact,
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
        let mut patterns = self.types.iter().map(|pattern| TypePattern::parse(pattern));
        if !self.types.is_empty() && !patterns.any(|pattern| pattern.matches(&route.name)) {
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
            assert_eq!(TypePattern::parse(pattern).matches(name), expected, "{pattern} {name}");
        }
    }
}
