//! The first attempts that were given up before they were made. The worker goes back in the log to make them. No I/O.

use std::collections::BTreeSet;

use crate::event::EventId;

#[derive(Default)]
pub(super) struct Unsent {
    events: BTreeSet<EventId>,
    /// The furthest that the worker had read before it went back. Every other event up to here has had its
    /// first attempt, and must not get a second.
    read_to: EventId,
}

impl Unsent {
    /// Returns the cursor from which the worker must read again.
    pub fn add(&mut self, event: EventId, read_to: EventId) -> EventId {
        // After a change of filters, the worker may have passed some of these without wanting them.
        self.events.retain(|unsent| *unsent > read_to);
        self.events.insert(event);
        self.read_to = self.read_to.max(read_to);
        read_to.min(event.just_before())
    }

    pub fn needs_first_attempt(&self, event: EventId) -> bool {
        event > self.read_to || self.events.contains(&event)
    }

    pub fn remove(&mut self, event: EventId) {
        self.events.remove(&event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(tick: i64) -> EventId {
        EventId::from_tick(tick, 1 << 63)
    }

    #[test]
    fn every_event_gets_exactly_one_first_attempt_whichever_ones_are_not_made() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let log = Vec::from_iter((1..=30).map(id));
            let mut unsent = Unsent::default();
            let mut cursor = id(0);
            let mut in_flight = Vec::new();
            let mut made = Vec::new();

            for _ in 0..2000 {
                let next = log.iter().find(|event| **event > cursor);
                if let Some(&event) = next.filter(|_| rng.bool()) {
                    cursor = event;
                    if unsent.needs_first_attempt(event) {
                        unsent.remove(event);
                        in_flight.push(event);
                    }
                } else if !in_flight.is_empty() {
                    let event = in_flight.swap_remove(rng.usize(..in_flight.len()));
                    if rng.u8(..4) == 0 {
                        cursor = unsent.add(event, cursor);
                    } else {
                        made.push(event);
                    }
                }
            }
            made.sort();
            assert_eq!(made, log, "seed {seed}");
        }
    }
}
