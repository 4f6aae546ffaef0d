//! The released ranges of a segment. What they leave over is what compaction copies.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::record::{Address, Location};

pub(crate) type Run = Range<Address>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Dead {
    pub runs: Vec<Run>,
    /// Records that each hold an earlier list of runs, so that scattered releases cost no memory.
    pub saved: Vec<Location>,
}

impl Dead {
    /// Returns whether the list stays long even when merged, and so should be saved.
    #[inline]
    pub fn add(&mut self, run: Run, runs_max: usize) -> bool {
        match self.runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.runs.push(run),
        }
        let is_full = self.runs.len() >= runs_max && self.runs.len() == self.runs.capacity();
        if is_full {
            let before = self.runs.len();
            merge(&mut self.runs);
            self.runs.reserve(self.runs.len());
            return self.runs.len() > before / 2;
        }
        false
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.runs.append(&mut other.runs);
        self.saved.append(&mut other.saved);
    }
}

/// Sorts runs and joins those that touch.
pub(crate) fn merge(runs: &mut Vec<Run>) {
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let touches = run.end == next.start;
        if touches {
            run.end = next.end;
        }
        touches
    });
}

/// The parts of `present` that no run covers. Both are sorted.
pub(crate) fn subtract(present: impl IntoIterator<Item = Run>, dead: &[Run]) -> Vec<Run> {
    let mut live = Vec::new();
    for Range { mut start, end } in present {
        let first = dead.partition_point(|run| run.end <= start);
        for run in dead[first..].iter().take_while(|run| run.start < end) {
            if start < run.start {
                live.push(start..run.start);
            }
            start = run.end;
        }
        if start < end {
            live.push(start..end);
        }
    }
    live
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_in_any_order_merge() {
        let mut runs = vec![7..9, 0..3, 5..7, 12..13];
        merge(&mut runs);
        assert_eq!(runs, [0..3, 5..9, 12..13]);
    }

    #[test]
    fn a_run_may_cover_several_present_ranges() {
        assert_eq!(subtract([0..4, 4..8, 8..20], &[2..10, 12..13, 18..20]), [0..2, 10..12, 13..18]);
    }
}
