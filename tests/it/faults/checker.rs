//! Compares acknowledgements with the log, and each consumer's history with its part of the log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::Mutex;
use sqlx::PgPool;
use uuid::Uuid;

use super::publishers::{Acknowledged, further_recipients};
use crate::harness::*;

/// One envelope, as some consumer got it.
#[derive(Clone, Copy)]
pub struct Seen {
    pub id: Uuid,
    pub bytes_hash: u64,
    pub user_hash: u64,
    pub is_retry: bool,
}

impl Seen {
    pub fn of(envelope: &str) -> Self {
        let hash = |text: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        let (_, from_user) = envelope.split_once(r#""userId":"#).unwrap();
        Self {
            id: id_of(envelope).parse().unwrap(),
            bytes_hash: hash(envelope),
            user_hash: hash(from_user.split(',').next().unwrap()),
            is_retry: false,
        }
    }
}

#[derive(Clone)]
pub struct Row {
    pub organization: String,
    /// The users and the groups that it was sent to.
    pub users: Vec<String>,
    pub groups: Vec<String>,
    /// Its publisher, and its number among that one's events.
    origin: (usize, usize),
    seen: Seen,
}

/// The events after `cursor`.
async fn read_rows(db: &PgPool, cursor: Uuid) -> Vec<Row> {
    let query =
        "select organization, envelope::json ->> 'userId', envelope::json ->> 'groupId', envelope
                 from feedgate.events where id > $1 and organization <> 'club' order by id";
    let row = |(organization, user_id, group_id, envelope): (String, String, String, String)| {
        let origin: (usize, usize) =
            serde_json::from_str(&envelope[envelope.rfind('[').unwrap()..envelope.len() - 2])
                .unwrap();
        let (mut users, mut groups) = further_recipients(origin.1);
        users.push(user_id);
        groups.push(group_id);
        Row { organization, users, groups, origin, seen: Seen::of(&envelope) }
    };
    sqlx::query_as(query).bind(cursor).fetch(db).map_ok(row).try_collect().await.unwrap()
}

/// What old primaries had committed and their asynchronous standbys lacked. Nothing else may be missing.
#[derive(Clone, Default)]
pub struct Lost {
    events: Vec<Row>,
    /// Of those events, and of the outbox's rows.
    origins: HashSet<(usize, usize)>,
}

impl Lost {
    pub async fn add_difference(&mut self, old: &PgPool, new: &PgPool) {
        let head = sqlx::query_scalar("select feedgate.head()").fetch_one(new).await.unwrap();
        let events = read_rows(old, head).await;
        self.origins.extend(events.iter().map(|row| row.origin));
        self.events.extend(events);

        let waiting = async |db| -> HashSet<String> {
            let query = sqlx::query_scalar(
                "select input::json #>> '{data,at}' from feedgate.outbox where organization <> 'club'",
            );
            query.fetch(db).try_collect().await.unwrap()
        };
        for origin in waiting(old).await.difference(&waiting(new).await) {
            self.origins.insert(serde_json::from_str(origin).unwrap());
        }
    }

    pub fn count(&self) -> usize {
        self.origins.len()
    }
}

pub struct Log {
    rows: Vec<Row>,
    lost: Lost,
}

impl Log {
    pub async fn read(db: &PgPool, lost: Lost) -> Self {
        Self { rows: read_rows(db, Uuid::nil()).await, lost }
    }

    pub fn seen_by(&self, sees: fn(&Row) -> bool) -> Vec<Seen> {
        self.rows.iter().filter(|row| sees(row)).map(|row| row.seen).collect()
    }

    /// The events that such a consumer may rightly have been sent, though the log no longer has them.
    pub fn lost_to(&self, sees: fn(&Row) -> bool) -> HashSet<Uuid> {
        self.lost.events.iter().filter(|row| sees(row)).map(|row| row.seen.id).collect()
    }

    /// Each acknowledged event is in the log once, under the id that was returned, in its publisher's order.
    pub fn check_acknowledged(&self, acknowledged: &[Acknowledged]) -> Result<(), String> {
        let (mut ids, mut last_numbers) = (HashMap::new(), HashMap::new());
        for Row { origin: origin @ (publisher, number), seen, .. } in &self.rows {
            if let Some(last) =
                last_numbers.insert(publisher, number).filter(|last| *last >= number)
            {
                return Err(format!("publisher {publisher}'s event {number} stands after {last}"));
            }
            ids.insert(*origin, seen.id);
        }
        for Acknowledged { publisher, number, id } in acknowledged {
            let origin = (*publisher, *number);
            match ids.get(&origin) {
                None if self.lost.origins.contains(&origin) => {}
                None => return Err(format!("{publisher}/{number} is lost")),
                Some(stored) if id.as_ref().is_some_and(|id| *id != stored.to_string()) => {
                    return Err(format!(
                        "{publisher}/{number} was acknowledged as {id:?} and is {stored}"
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    pub fn without_one(&self) -> Self {
        let mut rows = self.rows.clone();
        rows.remove(rows.iter().rposition(|row| !self.lost.origins.contains(&row.origin)).unwrap());
        Self { rows, lost: self.lost.clone() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Once,
    /// After a fault it may go back, but never skip.
    MayRepeat,
    /// As `MayRepeat` for first attempts; a retry comes when it comes.
    Webhook,
    /// No event first arrives before an earlier one of the same user.
    OrderedByUser,
}

#[derive(Clone)]
pub struct History {
    pub name: &'static str,
    pub events: Vec<Seen>,
    /// First attempts that the receiver failed. A successor of the sender may make them again.
    pub refused: HashSet<Uuid>,
    promise: Promise,
}

impl History {
    pub fn shared(name: &'static str, promise: Promise) -> Arc<Mutex<Self>> {
        Mutex::new(Self { name, events: Vec::new(), refused: HashSet::new(), promise }).into()
    }

    pub fn without(&self, lost: &HashSet<Uuid>) -> Self {
        let mut copy = self.clone();
        copy.events.retain(|seen| !lost.contains(&seen.id));
        copy
    }

    pub fn check(&self, expected: &[Seen]) -> Result<(), String> {
        let places: HashMap<Uuid, usize> =
            expected.iter().enumerate().map(|(place, seen)| (seen.id, place)).collect();
        let (mut has_arrived, mut next) = (vec![false; expected.len()], 0);
        let mut last_of_user = HashMap::new();
        let previous_of_user = Vec::from_iter(
            expected
                .iter()
                .enumerate()
                .map(|(place, seen)| last_of_user.insert(seen.user_hash, place)),
        );
        for Seen { id, bytes_hash, is_retry, .. } in &self.events {
            let place = *places.get(id).ok_or_else(|| format!("{id} leaked"))?;
            if *bytes_hash != expected[place].bytes_hash {
                return Err(format!("{id} came with other bytes"));
            }
            let is_repeat = std::mem::replace(&mut has_arrived[place], true);
            let is_in_order = match self.promise {
                Promise::Once => place == next,
                Promise::MayRepeat => place <= next,
                Promise::Webhook => {
                    place >= next || is_repeat || *is_retry || self.refused.contains(id)
                }
                Promise::OrderedByUser => previous_of_user[place].is_none_or(|it| has_arrived[it]),
            };
            if !is_in_order {
                return Err(format!("{id} is event {place}, and came when {next} was due"));
            }
            next = next.max(if *is_retry { 0 } else { place + 1 });
        }
        match has_arrived.iter().position(|has_arrived| !has_arrived) {
            Some(place) => Err(format!("{} is lost", expected[place].id)),
            None => Ok(()),
        }
    }

    /// Copies of a good history, each with one flaw planted in it.
    pub fn spoiled(&self, log: &Log) -> BTreeMap<&'static str, Self> {
        let firsts = Vec::from_iter(self.events.iter().filter(|seen| !seen.is_retry));
        let (early, late) = (*firsts[0], **firsts.iter().max_by_key(|seen| seen.id).unwrap());
        let owner = &log.rows.iter().find(|row| row.seen.id == early.id).unwrap().organization;
        let stranger = log.rows.iter().find(|row| row.organization != *owner);
        let with = |change: &dyn Fn(&mut Vec<Seen>)| {
            let mut copy = self.clone();
            change(&mut copy.events);
            copy
        };
        BTreeMap::from([
            ("loss", with(&|events| events.retain(|seen| seen.id != firsts[firsts.len() / 2].id))),
            ("reordering", with(&|events| events.insert(0, late))),
            ("leak", with(&|events| events.push(stranger.unwrap().seen))),
            ("change of bytes", with(&|events| events[0].bytes_hash ^= 1)),
        ])
    }
}
