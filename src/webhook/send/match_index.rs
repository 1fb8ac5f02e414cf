//! Finds the webhooks that want an event. They are indexed by their filters, so an event costs nothing
//! for the webhooks that it does not match.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use uuid::Uuid;

use super::mailbox::Mailbox;
use crate::access::{AccessCache, Grant};
use crate::event::{Event, EventId, Filter, Route, TypePattern};
use crate::journal::{Changes, Kind};
use crate::poll::Update;
use crate::tail::NewEvents;
use crate::webhook::Webhook;

/// Applies the poller's updates to the index, and wakes the workers that have new events.
pub(super) struct Matcher {
    access: Arc<AccessCache>,
    index: Mutex<MatchIndex>,
    /// Every worker has been told of its events up to this cursor.
    matched_to: Mutex<EventId>,
    /// Notified when webhooks have changed in the database, and must be read again.
    pub webhooks_changed: Notify,
}

impl Matcher {
    pub fn new(access: Arc<AccessCache>, matched_to: EventId) -> Self {
        Self {
            access,
            index: Mutex::default(),
            matched_to: matched_to.into(),
            webhooks_changed: Notify::new(),
        }
    }

    pub fn matched_to(&self) -> EventId {
        *self.matched_to.lock()
    }

    /// Adds a webhook, or replaces its configuration.
    pub fn put(&self, mailbox: Arc<Mailbox>, webhook: Arc<Webhook>) {
        let mut index = self.index.lock();
        index.put(mailbox, webhook, &self.access, self.matched_to());
    }

    pub fn remove(&self, id: Uuid) {
        self.index.lock().remove(id);
    }

    /// The webhooks that have changed in the database. `None` means that any of them may have.
    pub fn take_stale(&self) -> Option<Vec<Uuid>> {
        let mut index = self.index.lock();
        let stale = index.stale.drain().collect();
        if std::mem::take(&mut index.is_all_stale) { None } else { Some(stale) }
    }

    pub async fn follow(&self, mut updates: Receiver<Update>) {
        loop {
            let update = updates.recv().await;
            let mut index = self.index.lock();
            match update {
                Ok(Update::Events(NewEvents { after, upto, events })) => {
                    let mut wanting = HashSet::default();
                    for event in events.iter() {
                        index.find_wanting(event, &mut wanting);
                    }
                    for id in &wanting {
                        index.entries[id].mailbox.send_events_after(after);
                    }
                    *self.matched_to.lock() = upto;
                }
                Ok(Update::Changes(changes)) => {
                    index.apply(&changes, &self.access, self.matched_to())
                }
                // Some events were never matched, so every worker must look for itself.
                Ok(Update::Jumped) | Err(RecvError::Lagged(_)) => {
                    for entry in index.entries.values() {
                        entry.mailbox.send_events_after(EventId::MIN);
                    }
                    index.apply(&Changes::Unknown, &self.access, self.matched_to());
                }
                Err(RecvError::Closed) => return,
            }
            if index.is_all_stale || !index.stale.is_empty() {
                self.webhooks_changed.notify_one();
            }
        }
    }
}

/// Something that an event must have for a webhook to want it.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Anything,
    Device(CompactString),
    Group(CompactString),
    Type(CompactString),
    Prefix(CompactString),
}

struct Entry {
    mailbox: Arc<Mailbox>,
    webhook: Arc<Webhook>,
    /// `None` while the client is suspended.
    grant: Option<Grant>,
}

/// Webhook ids by organization, then key, then client. The webhooks of one client share a grant, so
/// grouping them lets an event's visibility be checked once for all of them.
type Index = HashMap<CompactString, HashMap<Key, HashMap<Uuid, HashSet<Uuid>>>>;

#[derive(Default)]
struct MatchIndex {
    entries: HashMap<Uuid, Entry>,
    index: Index,
    /// Webhooks that the lease holder must read again.
    stale: HashSet<Uuid>,
    is_all_stale: bool,
}

impl MatchIndex {
    fn put(
        &mut self,
        mailbox: Arc<Mailbox>,
        webhook: Arc<Webhook>,
        access: &AccessCache,
        matched_to: EventId,
    ) {
        self.remove(webhook.id);
        let grant = access.client_grant(webhook.client_id).ok();
        let Webhook { id, client_id, organization, filter, .. } = &*webhook;
        // A paused webhook is indexed too, so that its worker learns when the first event waits for it.
        if grant.is_some() {
            let index = self.index.entry(organization.into()).or_default();
            for key in keys_of_filter(filter) {
                index.entry(key).or_default().entry(*client_id).or_default().insert(*id);
            }
        }
        mailbox.send_config(webhook.clone(), matched_to);
        self.entries.insert(webhook.id, Entry { mailbox, webhook, grant });
    }

    fn remove(&mut self, id: Uuid) {
        let Some(Entry { webhook, .. }) = self.entries.remove(&id) else {
            return;
        };
        let Some(index) = self.index.get_mut(webhook.organization.as_str()) else { return };
        for key in keys_of_filter(&webhook.filter) {
            let Some(clients) = index.get_mut(&key) else { continue };
            if clients
                .get_mut(&webhook.client_id)
                .is_some_and(|ids| ids.remove(&id) && ids.is_empty())
            {
                clients.remove(&webhook.client_id);
            }
            if clients.is_empty() {
                index.remove(&key);
            }
        }
    }

    /// Adds to `wanting` the webhooks that want this event.
    fn find_wanting(&self, event: &Event, wanting: &mut HashSet<Uuid>) {
        let route = &event.route;
        let Some(index) = self.index.get(&route.organization) else { return };
        for ids in keys_of_event(route).filter_map(|key| index.get(&key)).flat_map(HashMap::values)
        {
            let grant = ids.iter().next().and_then(|id| self.entries[id].grant.as_ref());
            if grant.is_some_and(|grant| grant.sees(route)) {
                for id in ids {
                    if !wanting.contains(id) && self.entries[id].webhook.filter.admits(event) {
                        wanting.insert(*id);
                    }
                }
            }
        }
    }

    /// Marks changed webhooks for the lease holder, and gives new grants to those that a change touches.
    fn apply(&mut self, changes: &Changes, access: &AccessCache, matched_to: EventId) {
        match changes.ids(Kind::Webhook) {
            Some(ids) => self.stale.extend(ids),
            None => self.is_all_stale = true,
        }
        let clients = changes.ids(Kind::Client).map(HashSet::from_iter);
        // After an erasure, a worker must drop the retries that it has loaded.
        let erasures = changes.of(Kind::Erasure).unwrap_or_default();
        let organizations = HashSet::from_iter(erasures.iter().map(|it| it.organization.as_str()));
        if organizations.is_empty() && clients.as_ref().is_some_and(HashSet::is_empty) {
            return;
        }
        let is_affected = |webhook: &Webhook| {
            organizations.contains(webhook.organization.as_str())
                || clients.as_ref().is_none_or(|clients| clients.contains(&webhook.client_id))
        };
        let mut to_index_again = Vec::new();
        for entry in self.entries.values_mut().filter(|entry| is_affected(&entry.webhook)) {
            let grant = access.client_grant(entry.webhook.client_id).ok();
            // The index changes only if the client has been suspended or resumed.
            if grant.is_some() == entry.grant.is_some() {
                entry.grant = grant;
                entry.mailbox.send_config(entry.webhook.clone(), matched_to);
            } else {
                to_index_again.push((entry.mailbox.clone(), entry.webhook.clone()));
            }
        }
        for (mailbox, webhook) in to_index_again {
            self.put(mailbox, webhook, access, matched_to);
        }
    }
}

/// The keys under which a webhook is indexed. An event that passes the filter has at least one of them.
fn keys_of_filter(filter: &Filter) -> Vec<Key> {
    let of_type = |pattern: &String| match TypePattern::parse(pattern) {
        TypePattern::Any => Key::Anything,
        TypePattern::Prefix(prefix) => Key::Prefix(prefix.into()),
        TypePattern::Exact(name) => Key::Type(name.into()),
    };
    match (&*filter.devices, &*filter.groups, &*filter.types) {
        ([], [], []) => vec![Key::Anything],
        ([], [], types) => types.iter().map(of_type).collect(),
        ([], groups, _) => groups.iter().map(|group| Key::Group(group.into())).collect(),
        (devices, ..) => devices.iter().map(|device| Key::Device(device.into())).collect(),
    }
}

fn keys_of_event(event: &Route) -> impl Iterator<Item = Key> {
    let prefixes =
        event.name.match_indices('.').map(|(at, _)| Key::Prefix(event.name[..=at].into()));
    [Key::Anything, Key::Type(event.name.clone())]
        .into_iter()
        .chain(event.groups().map(|group| Key::Group(group.into())))
        .chain(event.device_uid.clone().map(Key::Device))
        .chain(prefixes)
}
