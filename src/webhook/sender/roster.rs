//! The webhooks that this node holds, indexed by what they want: an event costs nothing for those
//! that it does not match.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use uuid::Uuid;

use super::Sender;
use super::slot::{Orders, Slot};
use crate::auth::Directory;
use crate::auth::journal::{Changes, Kind};
use crate::event::{EventId, Filter, Route, TypePattern};
use crate::tail::Update;
use crate::webhook::Webhook;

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
    slot: Arc<Slot>,
    orders: Orders,
}

/// Webhook ids by organization, key and client, so that a grant is checked once for all of a client's.
type Index = HashMap<CompactString, HashMap<Key, HashMap<Uuid, HashSet<Uuid>>>>;

#[derive(Default)]
pub(super) struct Roster {
    entries: HashMap<Uuid, Entry>,
    index: Index,
    /// Webhooks that the keeper must read again.
    stale: HashSet<Uuid>,
    is_all_stale: bool,
}

impl Roster {
    /// Adds a webhook or changes its orders. `dispatched` is as far as the old ones were applied.
    pub fn put(
        &mut self,
        slot: Arc<Slot>,
        webhook: Arc<Webhook>,
        directory: &Directory,
        dispatched: EventId,
    ) {
        self.remove(webhook.id);
        let orders = Orders { grant: directory.client_grant(webhook.client_id).ok(), webhook };
        let Webhook { id, client_id, organization, filter, .. } = &*orders.webhook;
        if orders.webhook.is_active() && orders.grant.is_some() {
            let index = self.index.entry(organization.into()).or_default();
            for key in keys_of_filter(filter) {
                index.entry(key).or_default().entry(*client_id).or_default().insert(*id);
            }
        }
        slot.tell(|news| {
            news.read_from.get_or_insert(dispatched);
            news.orders = Some(orders.clone());
        });
        self.entries.insert(*id, Entry { slot, orders });
    }

    pub fn remove(&mut self, id: Uuid) {
        let Some(Entry { orders: Orders { webhook, .. }, .. }) = self.entries.remove(&id) else {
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

    /// The webhooks that have changed in the database; `None` if any may have.
    pub fn take_stale(&mut self) -> Option<Vec<Uuid>> {
        let stale = self.stale.drain().collect();
        (!std::mem::take(&mut self.is_all_stale)).then_some(stale)
    }

    /// Adds to `woken` the webhooks that want this event.
    fn find_wanting(&self, event: &Route, woken: &mut HashSet<Uuid>) {
        let Some(index) = self.index.get(&event.organization) else { return };
        for ids in keys_of_event(event).filter_map(|key| index.get(&key)).flat_map(HashMap::values)
        {
            let grant = ids.iter().next().and_then(|id| self.entries[id].orders.grant.as_ref());
            if grant.is_some_and(|grant| grant.sees(event)) {
                for id in ids {
                    if !woken.contains(id) && self.entries[id].orders.webhook.filter.admits(event) {
                        woken.insert(*id);
                    }
                }
            }
        }
    }

    /// Marks changed webhooks for the keeper, and gives new grants to those that a change touches.
    fn apply(&mut self, changes: &Changes, directory: &Directory, dispatched: EventId) {
        match changes.ids(Kind::Webhook) {
            Some(ids) => self.stale.extend(ids),
            None => self.is_all_stale = true,
        }
        let clients = changes.ids(Kind::Client).map(HashSet::from_iter);
        let organizations: HashSet<&str> = [Kind::Organization, Kind::Erasure]
            .into_iter()
            .flat_map(|kind| changes.of(kind).unwrap_or_default())
            .map(|change| change.organization.as_str())
            .collect();
        if organizations.is_empty() && clients.as_ref().is_some_and(HashSet::is_empty) {
            return;
        }
        let is_touched = |webhook: &Webhook| {
            organizations.contains(webhook.organization.as_str())
                || clients.as_ref().is_none_or(|clients| clients.contains(&webhook.client_id))
        };
        let touched = self.entries.values().filter(|entry| is_touched(&entry.orders.webhook));
        for (slot, webhook) in
            Vec::from_iter(touched.map(|it| (it.slot.clone(), it.orders.webhook.clone())))
        {
            self.put(slot, webhook, directory, dispatched);
        }
    }

    fn rescan(&self) {
        self.entries.values().for_each(|entry| entry.slot.read_from(EventId::MIN));
    }
}

/// Keeps the roster, and through it the workers, up with the tail.
pub(super) async fn follow(sender: &Sender, mut updates: Receiver<Update>) {
    loop {
        let update = updates.recv().await;
        let (mut roster, directory) = (sender.roster.lock(), &sender.tail.directory);
        let dispatched = *sender.dispatched.lock();
        match update {
            Ok(Update::Events { after, upto, events }) => {
                let mut woken = HashSet::default();
                events.iter().for_each(|event| roster.find_wanting(&event.route, &mut woken));
                woken.iter().for_each(|id| roster.entries[id].slot.read_from(after));
                *sender.dispatched.lock() = upto;
            }
            Ok(Update::Changes(changes)) => roster.apply(&changes, directory, dispatched),
            Ok(Update::Skipped) | Err(RecvError::Lagged(_)) => {
                roster.rescan();
                roster.apply(&Changes::Unknown, directory, dispatched);
            }
            Err(RecvError::Closed) => return,
        }
        if roster.is_all_stale || !roster.stale.is_empty() {
            sender.changed.notify_one();
        }
    }
}

/// An event that passes the filter has at least one of these.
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
        .chain(event.group_id.clone().map(Key::Group))
        .chain(event.device_uid.clone().map(Key::Device))
        .chain(prefixes)
}
