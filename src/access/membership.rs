//! The stored groups of the users who are calling this node now. No other user's groups are in memory.
//!
//! A membership is listed before its groups are first read. So a change is either seen by that first read, or
//! finds the membership listed and makes the refresher read it again.

use std::sync::{Arc, Weak};

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;
use parking_lot::Mutex;
use sqlx::PgConnection;

use super::user::User;
use crate::event::EventId;
use crate::event::name::Set;
use crate::infra::db::ServerId;
use crate::infra::error::Result;
use crate::infra::metrics::METRICS;
use crate::journal::Change;

#[derive(Default)]
pub(super) struct Memberships(Mutex<HashMap<Key, Weak<Membership>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    organization: CompactString,
    user_id: CompactString,
}

/// One user's stored groups. They are kept up to date for as long as some token holds this.
pub struct Membership {
    list: Arc<Memberships>,
    key: Key,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    user: Arc<User>,
    /// The journal's number when the groups were read. Of two reads that overlap, the later one is kept.
    journal_number: i64,
}

#[derive(sqlx::FromRow)]
struct Row {
    /// Of the user in the query's list, counted from 1.
    place: i64,
    journal_number: i64,
    groups: Set,
    added_after: Vec<EventId>,
}

impl Memberships {
    pub fn hold(self: &Arc<Self>, organization: &str, user_id: &str) -> Arc<Membership> {
        let key = Key { organization: organization.into(), user_id: user_id.into() };
        let mut by_key = self.0.lock();
        if let Some(held) = by_key.get(&key).and_then(Weak::upgrade) {
            return held;
        }
        let membership =
            Arc::new(Membership { list: self.clone(), key: key.clone(), loaded: Mutex::default() });
        by_key.insert(key, Arc::downgrade(&membership));
        METRICS.memberships.inc();
        membership
    }

    pub fn all(&self) -> Vec<Arc<Membership>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Those that these changes of members concern, each once. A change with no user concerns a whole organization.
    pub fn named_by(&self, changes: &[&Change]) -> Vec<Arc<Membership>> {
        let mut organizations = HashSet::default();
        let mut keys = HashSet::default();
        for Change { organization, key: user_id, .. } in changes {
            if user_id.is_empty() {
                organizations.insert(organization.as_str());
            } else {
                keys.insert(Key { organization: organization.into(), user_id: user_id.into() });
            }
        }
        let by_key = self.0.lock();
        if !organizations.is_empty() {
            let is_named = |key: &&Key| organizations.contains(key.organization.as_str());
            keys.extend(by_key.keys().filter(is_named).cloned());
        }
        keys.iter().filter_map(|key| by_key.get(key)?.upgrade()).collect()
    }
}

impl Membership {
    /// The user with their groups, or `None` until those have been [loaded](load).
    pub fn user(&self) -> Option<Arc<User>> {
        self.loaded.lock().as_ref().map(|loaded| loaded.user.clone())
    }

    fn store(&self, Row { journal_number, groups, added_after, .. }: Row) {
        let mut loaded = self.loaded.lock();
        match &mut *loaded {
            Some(known) if known.journal_number > journal_number => {}
            Some(known) if known.user.groups == groups => known.journal_number = journal_number,
            _ => {
                let user = User {
                    groups,
                    added_after: added_after.into(),
                    ..User::new(self.key.user_id.clone(), None)
                };
                *loaded = Some(Loaded { user: user.into(), journal_number });
            }
        }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        METRICS.memberships.dec();
        let mut by_key = self.list.0.lock();
        // The same user may have come back meanwhile, and then has a new entry.
        if by_key.get(&self.key).is_some_and(|held| held.strong_count() == 0) {
            by_key.remove(&self.key);
        }
    }
}

/// Reads the groups of these users from `server`.
pub async fn load(
    db: &mut PgConnection,
    server: ServerId,
    memberships: &[Arc<Membership>],
) -> Result<()> {
    if memberships.is_empty() {
        return Ok(());
    }
    let mut rows = sqlx::query_as::<_, Row>(include_str!("sql/groups_of_users.sql"))
        .bind(Vec::from_iter(memberships.iter().map(|it| it.key.organization.as_str())))
        .bind(Vec::from_iter(memberships.iter().map(|it| it.key.user_id.as_str())))
        .bind(server)
        .fetch(db);
    while let Some(row) = rows.try_next().await? {
        memberships[row.place as usize - 1].store(row);
    }
    Ok(())
}
