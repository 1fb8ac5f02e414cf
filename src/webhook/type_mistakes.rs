//! Refuses the entries of a webhook's `types` that are surely mistakes, because nothing would ever arrive.

use crate::catalogue::Catalogue;
use crate::event::TypePattern;
use crate::infra::error::{Error, Problem, Result};

pub(super) fn check(types: &[String], catalogue: &Catalogue) -> Result<()> {
    for (index, entry) in types.iter().enumerate() {
        if let Some(cause) = find_mistake(entry, |name| catalogue.get(name).is_some()) {
            return Err(Error::InvalidInput(Problem::new(cause)).in_item("types", index));
        }
    }
    Ok(())
}

/// An event's name may hold any printable character, so a name from the catalogue is never a mistake.
fn find_mistake(entry: &str, is_in_catalogue: impl Fn(&str) -> bool) -> Option<&'static str> {
    if is_in_catalogue(entry) {
        return None;
    }
    let parts = Vec::from_iter(entry.split([' ', ',', ';', '|']).filter(|part| !part.is_empty()));
    let looks_like_a_type = |part: &&str| part.contains(['.', '*']) || is_in_catalogue(part);
    let has_misplaced_star = match TypePattern::parse(entry) {
        TypePattern::Any => false,
        TypePattern::Prefix(text) | TypePattern::Exact(text) => text.contains('*'),
    };
    if parts.len() > 1 && parts.iter().all(looks_like_a_type) {
        Some("holds several types; give each as an entry of its own")
    } else if parts.len() == 1 && parts[0] != entry || entry.trim() != entry {
        Some("starts or ends with a space or a separator")
    } else if has_misplaced_star {
        Some("may have a * only alone or at the end after a dot, as in alarm.*")
    } else if entry.ends_with('.') {
        Some("ends with a dot; add a * to match every type that starts like this")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_cannot_be_meant_are_mistakes() {
        let is_mistake = |entry| {
            find_mistake(entry, |name| ["created", "signed", "5*"].contains(&name)).is_some()
        };
        for entry in
            ["*", "alarm.*", "alarm.sos", "a.b.*", "User Signed Up", "Sent to St. Paul", "5*"]
        {
            assert!(!is_mistake(entry), "{entry}");
        }
        for entry in [
            "alarm*",
            "*.sos",
            "a.*.c",
            "*.*",
            "alarm.**",
            "alarm.",
            "alarm.sos alarm.fall",
            "alarm.sos, alarm.fall",
            "alarm.* device.*",
            "created,signed",
            " alarm.sos",
            "alarm.sos,",
        ] {
            assert!(is_mistake(entry), "{entry}");
        }
    }
}
