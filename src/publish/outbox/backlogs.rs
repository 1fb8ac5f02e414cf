//! Which organizations have rows in the outbox, and whose turn it is. No I/O.

use std::collections::VecDeque;

use foldhash::HashMap;

/// Row numbers from `first` to `last`, inclusive. Other organizations' rows may lie between them.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    pub first: i64,
    pub last: i64,
}

/// What one batch reads of one organization.
#[derive(Debug)]
pub struct Share {
    pub organization: String,
    pub range: Range,
    pub max_rows: i64,
}

/// What came of a [`Share`].
#[derive(Debug, Clone, Copy, Default)]
pub struct Outcome {
    pub found: i64,
    /// The number of the last row that was taken.
    pub taken_to: Option<i64>,
    /// Some rows were found but not taken, because the batch reached its limit on bytes.
    pub was_cut_short: bool,
}

#[derive(Default)]
pub struct Backlogs {
    ranges: HashMap<String, Range>,
    /// The organizations in `ranges`. The one that has waited longest is first.
    turns: VecDeque<String>,
}

impl Backlogs {
    pub fn add(&mut self, organization: String, range: Range) {
        if let Some(known) = self.ranges.get_mut(&organization) {
            known.first = known.first.min(range.first);
            known.last = known.last.max(range.last);
        } else {
            self.ranges.insert(organization.clone(), range);
            self.turns.push_back(organization);
        }
    }

    /// Divides `max_rows` evenly. What a small backlog cannot use goes to the larger ones.
    pub fn next_batch(&self, max_rows: usize) -> Vec<Share> {
        let share = |organization: &String| {
            let range = self.ranges[organization];
            Share {
                organization: organization.clone(),
                range,
                max_rows: range.last - range.first + 1,
            }
        };
        let mut shares = Vec::from_iter(self.turns.iter().take(max_rows).map(share));

        let mut smallest_first = Vec::from_iter(&mut shares);
        smallest_first.sort_by_key(|share| share.max_rows);
        let mut rows_left = max_rows as i64;
        let mut shares_left = smallest_first.len() as i64;
        for share in smallest_first {
            share.max_rows = share.max_rows.min(rows_left / shares_left);
            rows_left -= share.max_rows;
            shares_left -= 1;
        }
        shares
    }

    /// Notes that the batch from [`next_batch`](Self::next_batch) is committed. An organization that
    /// had rows taken goes to the back, and one that the batch had no room for stays in front.
    pub fn finish_batch(&mut self, shares: Vec<Share>, outcomes: &[Outcome]) {
        self.turns.drain(..shares.len());
        let mut still_waiting = Vec::new();
        for (Share { organization, range, max_rows }, outcome) in shares.into_iter().zip(outcomes) {
            let may_have_more = outcome.was_cut_short || outcome.found == max_rows;
            match outcome.taken_to {
                None if may_have_more => still_waiting.push(organization),
                Some(taken_to) if may_have_more && taken_to < range.last => {
                    self.ranges
                        .insert(organization.clone(), Range { first: taken_to + 1, ..range });
                    self.turns.push_back(organization);
                }
                _ => {
                    self.ranges.remove(&organization);
                }
            }
        }
        for organization in still_waiting.into_iter().rev() {
            self.turns.push_front(organization);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const ORGANIZATIONS: usize = 6;

    /// Runs one batch on a model of the table, taking at most `room` rows, and returns whose they were.
    fn drain(
        backlogs: &mut Backlogs,
        table: &mut BTreeMap<i64, String>,
        mut room: usize,
    ) -> Vec<String> {
        let shares = backlogs.next_batch(4);
        assert!(shares.iter().map(|share| share.max_rows).sum::<i64>() <= 4);
        let mut outcomes = Vec::new();
        let mut served = Vec::new();
        for Share { organization, range, max_rows } in &shares {
            let own =
                table.range(range.first..=range.last).filter(|(_, owner)| *owner == organization);
            let found =
                Vec::from_iter(own.map(|(row_number, _)| *row_number).take(*max_rows as usize));
            let taken = &found[..found.len().min(room)];
            room -= taken.len();
            for row_number in taken {
                let oldest = table.iter().find(|(_, owner)| *owner == organization);
                assert_eq!(oldest.unwrap().0, row_number, "an organization's rows go in order");
                served.extend(table.remove(row_number));
            }
            outcomes.push(Outcome {
                found: found.len() as i64,
                taken_to: taken.last().copied(),
                was_cut_short: taken.len() < found.len(),
            });
        }
        backlogs.finish_batch(shares, &outcomes);
        served
    }

    #[test]
    fn every_row_is_taken_in_order_and_no_organization_waits_more_than_a_round() {
        let mut rng = fastrand::Rng::with_seed(17);
        for _ in 0..200 {
            let mut backlogs = Backlogs::default();
            let mut table = BTreeMap::new();
            let mut batches_waited = BTreeMap::<String, usize>::new();
            let mut next_row = 1;
            for round in 0..700 {
                if round < 30 {
                    let organization = rng.usize(..ORGANIZATIONS).to_string();
                    let range = Range { first: next_row, last: next_row + rng.i64(0..20) };
                    table.extend((range.first..=range.last).map(|at| (at, organization.clone())));
                    next_row = range.last + 1;
                    backlogs.add(organization, range);
                }
                let served = drain(&mut backlogs, &mut table, rng.usize(1..6));
                for organization in (0..ORGANIZATIONS).map(|number| number.to_string()) {
                    let is_waiting = !served.contains(&organization)
                        && table.values().any(|owner| *owner == organization);
                    let waited = batches_waited.entry(organization).or_default();
                    *waited = if is_waiting { *waited + 1 } else { 0 };
                    assert!(*waited < ORGANIZATIONS);
                }
            }
            assert!(table.is_empty() && backlogs.next_batch(4).is_empty());
        }
    }
}
