//! A JMS consumer: what it has been sent, what its acknowledgements mean, and its credit.
//!
//! Each has a channel of its own, whose prefetch its queues share.

use std::collections::VecDeque;

use plaitmq_engine::{ChannelId, Engine, Outcome, TransactionId};

use crate::codec::MessageId;
use crate::command::{Ack, AckKind};
use crate::dispatch::Written;

pub(crate) struct Consumer {
    pub channel: ChannelId,
    /// In the order of dispatch, which is that of their sequence ids.
    dispatched: VecDeque<Dispatched>,
    /// Those in which some of them have been acknowledged.
    transactions: Vec<TransactionId>,
}

#[derive(Clone, Copy)]
struct Dispatched {
    sequence: i64,
    tag: u64,
    written: Written,
    expires_ms: u64,
    /// The application has had it, so it no longer uses up the prefetch.
    is_handed_over: bool,
    transaction: Option<TransactionId>,
}

/// What an acknowledgement needs to know of its connection.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub version: i32,
    /// A lower sequence id is from an earlier link.
    pub first_sequence: i64,
}

impl Consumer {
    pub fn new(channel: ChannelId) -> Self {
        Self { channel, dispatched: VecDeque::new(), transactions: Vec::new() }
    }

    #[inline]
    pub fn note_dispatch(&mut self, sequence: i64, tag: u64, written: Written, expires_ms: Option<u64>) {
        let expires_ms = expires_ms.unwrap_or(u64::MAX);
        self.dispatched.push_back(Dispatched {
            sequence,
            tag,
            written,
            expires_ms,
            is_handed_over: false,
            transaction: None,
        });
    }

    /// Messages after the last that the application saw go back unmarked.
    pub fn close(self, engine: &mut Engine, last_delivered: i64) {
        let is_unseen = |message: &&Dispatched| message.sequence > last_delivered && !message.is_handed_over;
        for unseen in self.dispatched.iter().filter(is_unseen) {
            engine.settle(self.channel, unseen.tag..=unseen.tag, &Outcome::Unseen);
        }
        engine.close_channel(self.channel);
    }

    /// Says whether it found the messages. After a failover they may have gone to another consumer.
    pub fn acknowledge(
        &mut self,
        engine: &mut Engine,
        ack: &Ack<'_>,
        transaction: Option<TransactionId>,
        link: Link,
    ) -> bool {
        self.forget_committed(engine);
        let Some(mut indexes) = self.covered_by(ack, link) else { return false };
        match (ack.kind, transaction) {
            (AckKind::Standard | AckKind::Individual | AckKind::Unmatched, Some(transaction)) => {
                self.hand_over(engine, &indexes);
                self.for_each_run(&indexes, |channel, tags| {
                    engine.settle_in(transaction, channel, tags, &Outcome::Acknowledged)
                });
                indexes
                    .iter()
                    .for_each(|index| _ = self.dispatched[*index].transaction.get_or_insert(transaction));
                self.transactions.extend((!self.transactions.contains(&transaction)).then_some(transaction));
            }
            (AckKind::Standard | AckKind::Individual | AckKind::Unmatched, None) => {
                self.settle(engine, &indexes, &Outcome::Acknowledged)
            }
            (AckKind::Poison, _) => {
                let error = ack.poison_cause.as_deref().unwrap_or_default();
                self.settle(
                    engine,
                    &indexes,
                    &Outcome::GivenUp { error: error.into(), deliveries: deliveries(error) },
                )
            }
            (AckKind::Expired, _) => self.settle(engine, &indexes, &Outcome::Expired),
            (AckKind::Redelivered, _) => {}
            (AckKind::Delivered, _) => {
                self.hand_over(engine, &indexes);
                if let Some((transaction, last)) = transaction.zip(indexes.last()) {
                    engine.note_taken_in(transaction, self.channel, self.dispatched[*last].tag);
                }
                // Client 5.9 reports an expired message in the same words.
                if link.version <= 10 {
                    indexes.retain(|index| self.dispatched[*index].expires_ms < engine.now().wall_ms);
                    self.settle(engine, &indexes, &Outcome::Expired);
                }
            }
        }
        true
    }

    /// After a rollback they are the client's to replay, and any connection may have ended a branch.
    fn forget_committed(&mut self, engine: &Engine) {
        for ended in self.transactions.extract_if(.., |id| engine.stage(*id).is_none()) {
            self.dispatched.retain_mut(|message| {
                message.transaction.take_if(|id| *id == ended).is_none()
                    || engine.is_unsettled(self.channel, message.tag)
            });
        }
    }

    /// `Err` has the index that it would have.
    fn index_of(&self, id: &MessageId<'_>, link: Link) -> Option<Result<usize, usize>> {
        if id.broker_sequence >= link.first_sequence {
            return Some(
                self.dispatched.binary_search_by_key(&id.broker_sequence, |message| message.sequence),
            );
        }
        // After a failover the client goes on acknowledging the copy that it had before.
        self.dispatched.iter().position(|message| message.written.identity == id.identity()).map(Ok)
    }

    /// The indexes in `dispatched`, rising.
    fn covered_by(&self, ack: &Ack<'_>, link: Link) -> Option<Vec<usize>> {
        let is_single = matches!((ack.kind, ack.first), (AckKind::Individual, _) | (AckKind::Expired, None));
        let last = match self.index_of(&ack.last, link)? {
            Ok(last) => last,
            // It has expired since.
            Err(next) if next > 0 && !is_single && ack.kind == AckKind::Standard && ack.count > 1 => next - 1,
            Err(_) => return Some(Vec::new()),
        };
        let first = match ack.first {
            _ if is_single => last,
            Some(first) => match self.index_of(&first, link) {
                Some(Ok(index) | Err(index)) => index,
                None => (last + 1).saturating_sub(ack.count.max(1) as usize),
            },
            None => 0,
        };
        let count = ack.count.max(0) as usize;
        if first == last || first < last && last + 1 - first == count {
            return Some((first..=last).collect());
        }
        if count >= self.dispatched.len() && ack.first.is_some() {
            return Some((0..self.dispatched.len()).collect());
        }
        // A client may hand over urgent messages first, and then its range is not ours. Take only
        // what it must have seen before either end: the rest comes again, rather than being lost.
        let ends = [first.min(self.dispatched.len() - 1), last];
        let priority = |index: usize| self.dispatched[index].written.priority;
        let is_seen =
            |index: &usize| ends.iter().any(|end| index <= end && priority(*index) >= priority(*end));
        Some((first.min(last)..=ends[0].max(last)).filter(is_seen).collect())
    }

    fn hand_over(&mut self, engine: &mut Engine, indexes: &[usize]) {
        let fresh: Vec<_> = indexes
            .iter()
            .copied()
            .filter(|index| !std::mem::replace(&mut self.dispatched[*index].is_handed_over, true))
            .collect();
        self.for_each_run(&fresh, |channel, tags| engine.stop_charging(channel, tags));
    }

    fn settle(&mut self, engine: &mut Engine, indexes: &[usize], outcome: &Outcome) {
        self.for_each_run(indexes, |channel, tags| engine.settle(channel, tags, outcome));
        for run in indexes.chunk_by(|a, b| a + 1 == *b).rev() {
            self.dispatched.drain(run[0]..=run[run.len() - 1]);
        }
    }

    fn for_each_run(&self, indexes: &[usize], mut act: impl FnMut(ChannelId, std::ops::RangeInclusive<u64>)) {
        for run in indexes.chunk_by(|a, b| a + 1 == *b) {
            act(self.channel, self.dispatched[run[0]].tag..=self.dispatched[run[run.len() - 1]].tag);
        }
    }
}

/// How often the client has tried, which it tells only by describing its redelivery policy.
fn deliveries(poison_cause: &str) -> Option<u32> {
    let (_, rest) = poison_cause.split_once("maximumRedeliveries = ")?;
    rest.split([',', '}']).next()?.parse::<u32>().ok()?.checked_add(1)
}
