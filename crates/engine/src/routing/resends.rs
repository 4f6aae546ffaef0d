//! Recognising what a producer sends again because it never got the answer.

use std::mem;

use plaitmq_store::Tier;
use serde::{Deserialize, Serialize};

use crate::durability::fact::Fact;
use crate::{Engine, IdMap, TransactionId};

/// At least this many of the latest producers are remembered.
const PRODUCERS_MIN: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequence {
    /// A hash of its id.
    pub producer: u64,
    pub number: u64,
}

/// Each producer's highest number, in two generations.
#[derive(Default)]
pub(crate) struct Resends([IdMap<u64, u64>; 2]);

impl Resends {
    pub fn note(&mut self, Sequence { producer, number }: Sequence) {
        let [recent, old] = &mut self.0;
        let highest = recent.entry(producer).or_insert_with(|| old.remove(&producer).unwrap_or(0));
        *highest = number.max(*highest);
        if recent.len() >= PRODUCERS_MIN {
            *old = mem::take(recent);
        }
    }

    /// The oldest first.
    pub fn all(&self) -> impl Iterator<Item = Sequence> {
        self.0.iter().rev().flatten().map(|(&producer, &number)| Sequence { producer, number })
    }
}

impl Engine {
    pub fn highest_sequence(&self, producer: u64) -> Option<u64> {
        self.resends.0.iter().find_map(|numbers| numbers.get(&producer)).copied()
    }

    /// Call it in the turn that publishes the message.
    pub fn note_sequence(&mut self, sequence: Sequence, transaction: Option<TransactionId>) {
        let Some(id) = transaction else { return self.enact(Tier::Durable, Fact::Sent(sequence)) };
        let sequences = &mut self.transaction_mut(id).sequences;
        sequences.pop_if(|last| last.producer == sequence.producer && last.number < sequence.number);
        sequences.push(sequence);
    }

    /// For one that has closed, and so will repeat nothing.
    pub fn forget_producer(&mut self, producer: u64) {
        self.resends.0.iter_mut().for_each(|numbers| _ = numbers.remove(&producer));
    }
}
