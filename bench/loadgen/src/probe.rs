//! The marker in each event's data, and the accounting built on it.

use std::io::Write;
use std::ops::AddAssign;

use hdrhistogram::Histogram;
use serde::Serialize;

/// Travels as `~` and fixed-width hex, which JSON escaping leaves alone, so a receiver finds it
/// with one `memchr` and parses no JSON.
#[derive(Clone, Copy, Default)]
pub struct Probe {
    /// 0 marks the warm-up events that prove a subscription live.
    pub phase: u8,
    pub publisher: u8,
    /// Position within the phase; the event's group is `seq % groups`.
    pub seq: u32,
    /// Intended send time, on the monotonic clock.
    pub sent_us: u64,
}

impl Probe {
    pub fn write(self, out: &mut Vec<u8>) {
        let Self { phase, publisher, seq, sent_us } = self;
        write!(out, "~{phase:02x}{publisher:02x}{seq:08x}{sent_us:012x}").expect("Vec write");
    }

    /// The last probe in `message`.
    #[inline]
    pub fn find(message: &[u8]) -> Option<Self> {
        Self::parse(&message[memchr::memrchr(b'~', message)?..])
    }

    /// Every probe in `page`, in order.
    pub fn find_all(page: &[u8]) -> impl Iterator<Item = Self> {
        memchr::memchr_iter(b'~', page).filter_map(|at| Self::parse(&page[at..]))
    }

    #[inline]
    fn parse(marked: &[u8]) -> Option<Self> {
        let digits: &[u8; 24] = marked[1..].first_chunk()?;
        let hex = |s: &[u8]| s.iter().fold(0, |n, c| n << 4 | u64::from((c & 15) + 9 * (c >> 6)));
        Some(Self {
            phase: hex(&digits[..2]) as u8,
            publisher: hex(&digits[2..4]) as u8,
            seq: hex(&digits[4..12]) as u32,
            sent_us: hex(&digits[12..]),
        })
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Faults {
    pub lost: u64,
    pub duplicated: u64,
    pub reordered: u64,
    /// Deliveries with the wrong group or operation id, filtered out, or never published.
    pub misrouted: u64,
}

impl Faults {
    pub fn any(self) -> bool {
        self.lost + self.duplicated + self.reordered + self.misrouted > 0
    }
}

impl AddAssign for Faults {
    fn add_assign(&mut self, other: Self) {
        self.lost += other.lost;
        self.duplicated += other.duplicated;
        self.reordered += other.reordered;
        self.misrouted += other.misrouted;
    }
}

pub struct Latency(Histogram<u64>);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new_with_bounds(1, 600_000_000, 3).expect("valid bounds"))
    }
}

impl Latency {
    #[inline]
    pub fn record(&mut self, from_us: u64, to_us: u64) {
        self.0.saturating_record(to_us.saturating_sub(from_us));
    }

    pub fn ms(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }
}

/// Totals for one phase.
#[derive(Default)]
pub struct Tally {
    pub phase: u8,
    pub groups: u32,
    pub published: u32,
    pub delivered: u64,
    pub faults: Faults,
    /// From an event's intended send time to each of its deliveries.
    pub delivery: Latency,
    /// From a call's intended send time to its answer.
    pub answer: Latency,
    pub last_delivery_us: u64,
    pub reads: u64,
}

impl Tally {
    pub fn new(phase: u8, groups: u32) -> Self {
        Self { phase, groups, ..Self::default() }
    }
}

/// What one subscription has received in the current phase.
#[derive(Default)]
pub struct Ledger {
    pub received: u32,
    seen: Vec<u64>,
    highest_by_publisher: Vec<u32>,
}

impl Ledger {
    #[inline]
    pub fn record(&mut self, probe: Probe, group: u32, now_us: u64, tally: &mut Tally) {
        if probe.seq >= tally.published || probe.seq % tally.groups != group {
            tally.faults.misrouted += 1;
            return;
        }
        let index = (probe.seq / tally.groups) as usize;
        let (word, bit) = (grow_to(&mut self.seen, index / 64), 1 << (index % 64));
        if *word & bit != 0 {
            tally.faults.duplicated += 1;
            return;
        }
        *word |= bit;
        let highest = grow_to(&mut self.highest_by_publisher, probe.publisher.into());
        tally.faults.reordered += u64::from(probe.seq < *highest);
        *highest = probe.seq.max(*highest);
        self.received += 1;
        tally.delivered += 1;
        tally.last_delivery_us = now_us;
        tally.delivery.record(probe.sent_us, now_us);
    }
}

#[inline]
fn grow_to<T: Clone + Default>(slots: &mut Vec<T>, index: usize) -> &mut T {
    if index >= slots.len() {
        slots.resize(index + 1, T::default());
    }
    &mut slots[index]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_fault_is_counted() {
        let (mut tally, mut ledger) = (Tally::new(1, 2), Ledger::default());
        tally.published = 10;
        for seq in [0, 4, 2, 4, 3, 12] {
            let mut message = Vec::new();
            Probe { phase: 1, publisher: 0xab, seq, sent_us: 0xfedc }.write(&mut message);
            ledger.record(Probe::find(&message).unwrap(), 0, 0xfedc + 2000, &mut tally);
        }
        let Faults { duplicated, reordered, misrouted, .. } = tally.faults;
        assert_eq!((tally.delivered, duplicated, reordered, misrouted), (3, 1, 1, 2));
        assert_eq!(tally.delivery.ms(0.5), 2.0);
    }
}
