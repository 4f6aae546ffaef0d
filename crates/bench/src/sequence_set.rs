//! A set of nearly consecutive numbers, whose memory grows with its gaps and not its members.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct SequenceSet {
    /// From each run's start to its exclusive end. Runs never touch.
    runs: BTreeMap<u64, u64>,
    count: u64,
}

impl SequenceSet {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn contains(&self, number: u64) -> bool {
        let run = self.runs.range(..=number).next_back();
        run.is_some_and(|(_, &end)| number < end)
    }

    /// From the lowest member to just past the highest.
    pub fn span(&self) -> Range<u64> {
        let start = self.runs.first_key_value().map_or(0, |(&start, _)| start);
        let end = self.runs.last_key_value().map_or(0, |(_, &end)| end);
        start..end
    }

    /// Returns false if the number was already there.
    #[inline]
    pub fn insert(&mut self, number: u64) -> bool {
        if let Some(mut last) = self.runs.last_entry()
            && *last.get() == number
        {
            *last.get_mut() += 1;
            self.count += 1;
            return true;
        }
        self.insert_anywhere(number)
    }

    fn insert_anywhere(&mut self, number: u64) -> bool {
        let start = match self.runs.range(..=number).next_back() {
            Some((_, &end)) if number < end => return false,
            Some((&start, &end)) if number == end => start,
            _ => number,
        };
        let end = self.runs.remove(&(number + 1)).unwrap_or(number + 1);
        self.runs.insert(start, end);
        self.count += 1;
        true
    }

    /// Inserts every number below `end`.
    pub fn fill_below(&mut self, mut end: u64) {
        while let Some(first) = self.runs.first_entry()
            && *first.key() <= end
        {
            let (run_start, run_end) = first.remove_entry();
            self.count -= run_end - run_start;
            end = end.max(run_end);
        }
        self.runs.insert(0, end);
        self.count += end;
    }

    /// The numbers of `range` that are not members, in order.
    pub fn missing(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let gap_starts = [0].into_iter().chain(self.runs.values().copied());
        let gap_ends = self.runs.keys().copied().chain([u64::MAX]);
        gap_starts.zip(gap_ends).flat_map(move |(start, end)| start.max(range.start)..end.min(range.end))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set() {
        for stride in 1..40 {
            let mut set = SequenceSet::default();
            let mut model = BTreeSet::new();
            for step in 0..60 {
                let number = (step * stride + 7) % 41;
                if step % 13 == 12 {
                    set.fill_below(number / 2);
                    model.extend(0..number / 2);
                } else {
                    assert_eq!(set.insert(number), model.insert(number));
                }
                assert_eq!(set.count(), model.len() as u64);
                assert!((0..45).all(|number| set.contains(number) == model.contains(&number)));
                let missing = (3..45).filter(|number| !model.contains(number));
                assert!(set.missing(3..45).eq(missing));
            }
        }
    }

    #[test]
    fn closed_gaps_take_no_memory() {
        let mut set = SequenceSet::default();
        for number in 0..10_000 {
            set.insert(number ^ 7);
            assert!(set.runs.len() <= 2);
        }
        assert_eq!(set.span(), 0..10_000);
    }
}
