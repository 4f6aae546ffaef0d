//! Which of a producer's messages the broker has acked or nacked.
//!
//! Messages are numbered from 0 and their tags from 1. A broker settles them in any order.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::sequence_set::SequenceSet;

#[derive(Default)]
pub struct Confirms {
    settled: SequenceSet,
}

impl Confirms {
    pub fn settled(&self) -> u64 {
        self.settled.count()
    }

    pub fn ack(&mut self, tag: u64, multiple: bool, published: u64) -> Result<()> {
        let numbers = covered(tag, multiple, published)?;
        if multiple {
            self.settled.fill_below(numbers.end);
        } else {
            let first_time = self.settled.insert(numbers.start);
            ensure!(first_time, "the broker confirmed tag {tag} twice");
        }
        Ok(())
    }

    /// Returns the numbers of the messages refused.
    pub fn nack(&mut self, tag: u64, multiple: bool, published: u64) -> Result<Vec<u64>> {
        let refused = self.settled.missing(covered(tag, multiple, published)?).collect();
        self.ack(tag, multiple, published)?;
        Ok(refused)
    }
}

fn covered(tag: u64, multiple: bool, published: u64) -> Result<Range<u64>> {
    ensure!(
        tag <= published && (tag > 0 || multiple),
        "the broker confirmed tag {tag}, but {published} messages were published"
    );
    Ok(match (tag, multiple) {
        (0, _) => 0..published,
        (_, true) => 0..tag,
        (_, false) => tag - 1..tag,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_confirms_count_each_message_once() {
        let mut confirms = Confirms::default();
        let steps = [(3, false, 1), (7, false, 2), (5, true, 6), (4, true, 6), (6, false, 7), (0, true, 10)];
        for (tag, multiple, settled) in steps {
            confirms.ack(tag, multiple, 10).unwrap();
            assert_eq!(confirms.settled(), settled);
        }
    }

    #[test]
    fn a_nack_spares_what_was_acked() {
        let mut confirms = Confirms::default();
        confirms.ack(2, false, 10).unwrap();
        assert_eq!(confirms.nack(4, true, 10).unwrap(), [0, 2, 3]);
        assert_eq!(confirms.nack(9, false, 10).unwrap(), [8]);
        assert_eq!(confirms.settled(), 5);
    }

    #[test]
    fn impossible_confirms_are_errors() {
        let mut confirms = Confirms::default();
        confirms.ack(2, true, 3).unwrap();
        for (tag, multiple) in [(0, false), (1, false), (4, false), (4, true)] {
            assert!(confirms.ack(tag, multiple, 3).is_err());
        }
    }
}
