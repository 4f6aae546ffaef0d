//! Finds lost, repeated and reordered messages.
//!
//! Memory grows only with the gaps in each lane. Every gap holds an undelivered message, and the
//! driver bounds those, except in a backlog of scheduled messages.

use std::ops::Range;

use crate::sequence_set::SequenceSet;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("duplicate: message {sequence} of lane {lane} was delivered twice")]
    Duplicate { lane: usize, sequence: u64 },
    #[error("out of order: a consumer got message {sequence} of lane {lane} after message {after}")]
    Reordered { lane: usize, sequence: u64, after: u64 },
    #[error("loss: message {sequence} of lane {lane} was not delivered (lost in all: {count})")]
    Lost { lane: usize, sequence: u64, count: u64 },
    #[error("message {sequence} of lane {lane} was delivered but never published")]
    Unknown { lane: usize, sequence: u64 },
}

#[derive(Default)]
struct Lane {
    delivered: SequenceSet,
    /// Nacked, so the broker is free to deliver or drop them.
    refused: SequenceSet,
}

pub struct Checker {
    lanes: Vec<Lane>,
    /// By consumer, then lane: the lowest sequence that would still be in order.
    floors: Vec<Vec<u64>>,
    ordered: bool,
    delivered: u64,
    /// Refused and not delivered.
    excused: u64,
}

impl Checker {
    pub fn new(consumers: usize, ordered: bool) -> Self {
        Self { lanes: Vec::new(), floors: vec![Vec::new(); consumers], ordered, delivered: 0, excused: 0 }
    }

    pub fn delivered(&self) -> u64 {
        self.delivered
    }

    /// How many messages the broker no longer owes.
    pub fn accounted(&self) -> u64 {
        self.delivered + self.excused
    }

    pub fn was_delivered(&self, lane: usize, sequence: u64) -> bool {
        self.lanes.get(lane).is_some_and(|state| state.delivered.contains(sequence))
    }

    #[inline]
    pub fn deliver(&mut self, consumer: usize, lane: usize, sequence: u64) -> Result<(), Violation> {
        let state = slot(&mut self.lanes, lane);
        if !state.delivered.insert(sequence) {
            return Err(Violation::Duplicate { lane, sequence });
        }
        let floor = slot(&mut self.floors[consumer], lane);
        if sequence < *floor && self.ordered {
            let after = *floor - 1;
            return Err(Violation::Reordered { lane, sequence, after });
        }
        *floor = sequence + 1;
        if self.excused > 0 && state.refused.contains(sequence) {
            self.excused -= 1;
        }
        self.delivered += 1;
        Ok(())
    }

    pub fn refuse(&mut self, lane: usize, sequence: u64) {
        let state = slot(&mut self.lanes, lane);
        if !state.delivered.contains(sequence) && state.refused.insert(sequence) {
            self.excused += 1;
        }
    }

    /// Checks that deliveries match what was published, given as a count for each lane.
    pub fn check_complete(&self, published: &[u64]) -> Result<(), Violation> {
        for (lane, state) in self.lanes.iter().enumerate() {
            let end = state.delivered.span().end;
            if end > published.get(lane).copied().unwrap_or(0) {
                let sequence = end - 1;
                return Err(Violation::Unknown { lane, sequence });
            }
        }
        self.check_delivered(published.iter().map(|&count| 0..count))
    }

    /// Checks that no lane skipped a message, for when it is not known what was published.
    pub fn check_contiguous(&self) -> Result<(), Violation> {
        self.check_delivered(self.lanes.iter().map(|lane| lane.delivered.span()))
    }

    fn check_delivered(&self, expected: impl Iterator<Item = Range<u64>>) -> Result<(), Violation> {
        let untouched = Lane::default();
        let mut lost = expected.enumerate().flat_map(|(lane, range)| {
            let state = self.lanes.get(lane).unwrap_or(&untouched);
            let missing = state.delivered.missing(range);
            missing
                .filter(|&sequence| !state.refused.contains(sequence))
                .map(move |sequence| (lane, sequence))
        });
        let Some((lane, sequence)) = lost.next() else {
            return Ok(());
        };
        // A foreign stamp can open a gap too wide to count to the end.
        let count = 1 + lost.take(100_000_000).count() as u64;
        Err(Violation::Lost { lane, sequence, count })
    }
}

/// Lanes appear on demand, because a consume-only run does not know how many there are.
fn slot<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

#[cfg(test)]
mod tests {
    use super::Violation::*;
    use super::*;

    /// Each delivery is a consumer, a lane and a sequence.
    fn replay(deliveries: &[(usize, usize, u64)]) -> Result<Checker, Violation> {
        let mut checker = Checker::new(2, true);
        for &(consumer, lane, sequence) in deliveries {
            checker.deliver(consumer, lane, sequence)?;
        }
        Ok(checker)
    }

    #[test]
    fn consumers_and_lanes_may_overtake_each_other() {
        let checker = replay(&[(1, 0, 1), (1, 0, 3), (1, 1, 0), (0, 0, 0), (0, 0, 2)]).unwrap();
        assert_eq!(checker.check_complete(&[4, 1]), Ok(()));
    }

    #[test]
    fn catches_a_duplicate_at_either_consumer() {
        for consumer in [0, 1] {
            let outcome = replay(&[(0, 0, 0), (0, 0, 1), (consumer, 0, 1)]);
            assert_eq!(outcome.err(), Some(Duplicate { lane: 0, sequence: 1 }));
        }
    }

    #[test]
    fn catches_reordering() {
        let outcome = replay(&[(0, 0, 0), (0, 0, 2), (0, 0, 1)]);
        assert_eq!(outcome.err(), Some(Reordered { lane: 0, sequence: 1, after: 2 }));
    }

    #[test]
    fn catches_loss_at_any_place_in_a_lane() {
        for sequence in 0..3 {
            let mut deliveries = vec![(0, 0, 0), (0, 0, 1), (0, 0, 2)];
            deliveries.remove(sequence as usize);
            let outcome = replay(&deliveries).unwrap().check_complete(&[3]);
            assert_eq!(outcome, Err(Lost { lane: 0, sequence, count: 1 }));
        }
    }

    #[test]
    fn catches_the_loss_of_a_whole_lane() {
        let outcome = replay(&[(0, 0, 0)]).unwrap().check_complete(&[1, 5]);
        assert_eq!(outcome, Err(Lost { lane: 1, sequence: 0, count: 5 }));
    }

    #[test]
    fn an_invented_message_does_not_make_up_for_a_lost_one() {
        let outcome = replay(&[(0, 0, 0), (0, 0, 2)]).unwrap().check_complete(&[2]);
        assert_eq!(outcome, Err(Unknown { lane: 0, sequence: 2 }));
    }

    #[test]
    fn a_backlog_may_start_anywhere_but_not_skip() {
        let mut checker = replay(&[(0, 0, 7), (0, 0, 8)]).unwrap();
        assert_eq!(checker.check_contiguous(), Ok(()));
        checker.deliver(0, 0, 10).unwrap();
        assert_eq!(checker.check_contiguous(), Err(Lost { lane: 0, sequence: 9, count: 1 }));
    }

    #[test]
    fn a_refused_message_counts_once_whether_or_not_it_arrives() {
        let mut checker = replay(&[(0, 0, 0)]).unwrap();
        for sequence in 0..3 {
            checker.refuse(0, sequence);
        }
        checker.deliver(0, 0, 2).unwrap();
        assert_eq!((checker.delivered(), checker.accounted()), (2, 3));
        assert_eq!(checker.check_complete(&[3]), Ok(()));
    }
}
