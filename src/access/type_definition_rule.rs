//! Checks that defining an event type does not reveal events which the definer cannot read itself.
//!
//! Events may already exist under a name that is not in the catalogue. They can have any category, and each
//! needs `<its category>:read`. Say that a client with only `billing:read` defines `paid` under `billing`.
//! That must not reveal a `paid` event that was published under `payroll`. So the entry is marked
//! [`guards_other_categories`](EventType::guards_other_categories), and such an event still needs
//! `payroll:read`.

use super::Grant;
use crate::catalogue::EventType;
use crate::infra::error::{Error, Problem, Result};
use crate::scope;
use crate::scope::Scopes;

/// Stands for every category that neither entry has. A scope has no spaces, so only `*:read` covers it.
const OTHER_CATEGORY: &str = "<any other category>";

/// Refuses `after` if it would open events that `definer` cannot read, and sets its guard.
/// `before` is the entry that it replaces.
pub fn authorize(definer: &Grant, before: Option<&EventType>, after: &mut EventType) -> Result<()> {
    if reads_everything(definer) {
        return Ok(());
    }
    after.guards_other_categories = before.is_none_or(|before| before.guards_other_categories);
    let check = |needed_before, needed_after| {
        check_change(definer, &after.name, needed_before, needed_after)
    };

    // Events that name their category.
    let old_category = before.map(|before| before.category.as_str());
    for category in [after.category.as_str(), OTHER_CATEGORY].into_iter().chain(old_category) {
        check(needed(before, category), needed(Some(after), category))?;
    }
    // Events that name none take the catalogue's category, or else their name's prefix.
    let prefix = after.name.split_once('.').map(|(prefix, _)| prefix);
    match old_category.or(prefix) {
        Some(default) => check(needed(before, default), after.scopes.clone()),
        None => Ok(()),
    }
}

/// Refuses to delete an entry if that would open events that `definer` cannot read. Without the entry, an
/// event needs only `<its category>:read`.
pub fn authorize_deletion(definer: &Grant, entry: &EventType) -> Result<()> {
    if reads_everything(definer) {
        return Ok(());
    }
    for category in [entry.category.as_str(), OTHER_CATEGORY] {
        check_change(definer, &entry.name, needed(Some(entry), category), needed(None, category))?;
    }
    match entry.name.split_once('.') {
        Some((prefix, _)) => {
            check_change(definer, &entry.name, entry.scopes.clone(), needed(None, prefix))
        }
        None => Ok(()),
    }
}

fn is_limited(definer: &Grant) -> bool {
    definer.group_limit().is_some() || definer.device_limit().is_some()
}

fn reads_everything(definer: &Grant) -> bool {
    definer.scopes.reads_all() && !is_limited(definer)
}

/// Checks a change to the scopes that some events of the type `name` need.
fn check_change(
    definer: &Grant,
    name: &str,
    needed_before: Scopes,
    needed_after: Scopes,
) -> Result<()> {
    let opens_nothing = needed_after.first_missing(&needed_before).is_none();
    if opens_nothing {
        return Ok(());
    }
    if is_limited(definer) {
        return Err(Error::InsufficientScope(Problem::new(format!(
            "A client that is limited to some groups or devices cannot open {name:?} to more readers."
        ))));
    }
    definer.require_all(&needed_before)
}

/// The scopes that it takes to read an event of this category, given its type's entry.
fn needed(entry: Option<&EventType>, category: &str) -> Scopes {
    let mut names = entry.map_or_else(Vec::new, |entry| entry.scopes.names().to_vec());
    if entry.is_none_or(|entry| entry.guards(category)) {
        names.push(scope::of_category(category));
    }
    names.into()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::access::Organization;
    use crate::event::Route;

    const NAME: &str = "a.paid";
    const CATEGORIES: [&str; 4] = ["a", "b", "c", "d"];

    fn random_scopes(rng: &mut fastrand::Rng) -> Scopes {
        let mut names = Vec::from_iter(CATEGORIES.map(scope::of_category));
        names.retain(|_| rng.bool());
        if rng.u8(..10) == 0 {
            names.push(scope::READ_ALL.into());
        }
        names.into()
    }

    fn random_entry(rng: &mut fastrand::Rng) -> EventType {
        EventType {
            name: NAME.into(),
            category: rng.choice(CATEGORIES).unwrap().into(),
            scopes: random_scopes(rng),
            description: None,
            example: None,
            schema: None,
            guards_other_categories: false,
        }
    }

    fn grant(scopes: &Scopes, entry: Option<&EventType>) -> Grant {
        let organization = Organization::new("acme".into());
        organization.set_catalogue(entry.into_iter().cloned().collect());
        Grant {
            organization: Arc::new(organization),
            client: None,
            user: None,
            scopes: scopes.clone(),
            journal_number: 0,
        }
    }

    /// Whether `scopes` read an event that was published with this category, or with none.
    fn sees(scopes: &Scopes, entry: Option<&EventType>, category: Option<&str>) -> bool {
        let default = entry.map_or("a", |entry| &entry.category);
        let category = category.unwrap_or(default).into();
        let event = Route { category, name: NAME.into(), ..Route::example(None, None) };
        grant(scopes, entry).sees(&event)
    }

    #[test]
    fn no_accepted_definition_or_deletion_shows_anyone_an_event_that_its_definer_could_not_read() {
        let mut rng = fastrand::Rng::with_seed(11);
        let mut accepted = 0;
        for _ in 0..1000 {
            let mut entry = None;
            for _ in 0..4 {
                let definer = random_scopes(&mut rng);
                let definer_grant = grant(&definer, entry.as_ref());
                let mut next = (rng.u8(..4) > 0).then(|| random_entry(&mut rng));
                let outcome = match (&entry, &mut next) {
                    (before, Some(after)) => authorize(&definer_grant, before.as_ref(), after),
                    (Some(before), None) => authorize_deletion(&definer_grant, before),
                    (None, None) => continue,
                };
                if outcome.is_err() {
                    continue;
                }
                accepted += 1;
                for category in CATEGORIES.map(Some).into_iter().chain([None, Some("other")]) {
                    let reader = random_scopes(&mut rng);
                    let is_newly_shown = sees(&reader, next.as_ref(), category)
                        && !sees(&reader, entry.as_ref(), category);
                    assert!(
                        !is_newly_shown || sees(&definer, entry.as_ref(), category),
                        "{definer} changed {entry:?} to {next:?}, and {reader} sees {category:?}"
                    );
                }
                entry = next;
            }
        }
        assert!(accepted > 500);
    }
}
