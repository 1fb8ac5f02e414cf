//! Compares acknowledgements with the log, and each consumer's history with its part of the log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use futures::TryStreamExt;
use parking_lot::Mutex;
use sqlx::PgPool;
use uuid::Uuid;

use super::publishers::Acknowledged;
use crate::harness::*;

/// One envelope, as some consumer got it.
#[derive(Clone, Copy)]
pub struct Seen {
    pub id: Uuid,
    pub bytes_hash: u64,
    pub is_retry: bool,
}

impl Seen {
    pub fn of(envelope: &str) -> Self {
        let bytes_hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(envelope);
        Self { id: id_of(envelope).parse().unwrap(), bytes_hash, is_retry: false }
    }
}

#[derive(Clone)]
pub struct Row {
    pub organization: String,
    pub user_id: String,
    pub group_id: String,
    /// Its publisher, and its number among that one's events.
    origin: (usize, usize),
    seen: Seen,
}

pub struct Log(Vec<Row>);

impl Log {
    pub async fn read(db: &PgPool) -> Self {
        let rows = sqlx::query_as("select organization, envelope::json ->> 'userId', envelope::json ->> 'groupId', envelope
             from feedgate.events order by id").fetch(db);
        let row =
            |(organization, user_id, group_id, envelope): (String, String, String, String)| {
                let origin = serde_json::from_str(
                    &envelope[envelope.rfind('[').unwrap()..envelope.len() - 2],
                )
                .unwrap();
                Row { organization, user_id, group_id, origin, seen: Seen::of(&envelope) }
            };
        Self(rows.map_ok(row).try_collect().await.unwrap())
    }

    pub fn seen_by(&self, sees: fn(&Row) -> bool) -> Vec<Seen> {
        self.0.iter().filter(|row| sees(row)).map(|row| row.seen).collect()
    }

    /// Each acknowledged event is in the log once, under the id that was returned, in its publisher's order.
    pub fn check_acknowledged(&self, acknowledged: &[Acknowledged]) -> Result<(), String> {
        let (mut ids, mut counts) = (HashMap::new(), HashMap::new());
        for Row { origin: origin @ (publisher, number), seen, .. } in &self.0 {
            let count = counts.entry(publisher).or_insert(0);
            if number != count {
                return Err(format!(
                    "publisher {publisher}'s event {number} stands where {count} should"
                ));
            }
            *count += 1;
            ids.insert(*origin, seen.id);
        }
        for Acknowledged { publisher, number, id } in acknowledged {
            let stored = ids
                .get(&(*publisher, *number))
                .ok_or_else(|| format!("{publisher}/{number} is lost"))?;
            if id.as_ref().is_some_and(|id| *id != stored.to_string()) {
                return Err(format!(
                    "{publisher}/{number} was acknowledged as {id:?} and is {stored}"
                ));
            }
        }
        Ok(())
    }

    pub fn without_one(&self) -> Self {
        Self(self.0[..self.0.len() - 1].to_vec())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Once,
    /// After a fault it may go back, but never skip.
    MayRepeat,
    /// As `MayRepeat` for first attempts; a retry comes when it comes.
    Webhook,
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

    pub fn check(&self, expected: &[Seen]) -> Result<(), String> {
        let places: HashMap<Uuid, usize> =
            expected.iter().enumerate().map(|(place, seen)| (seen.id, place)).collect();
        let (mut has_arrived, mut next) = (vec![false; expected.len()], 0);
        for Seen { id, bytes_hash, is_retry } in &self.events {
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
        let owner = &log.0.iter().find(|row| row.seen.id == early.id).unwrap().organization;
        let stranger = log.0.iter().find(|row| row.organization != *owner);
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
