//! Sends and settlements that take effect all together or not at all.
//!
//! A commit happens within one turn, and so within one journal batch. That is all its atomicity.
//! Until then a transaction is only in memory, unless it has been prepared.

use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::sync::Arc;

use plaitmq_message::{BODY_BYTES_MAX, Handle, Message, Stored};
use plaitmq_store::Record;

use crate::client::Unsettled;
use crate::durability::fact::stored_message;
use crate::prepared::Prepared;
use crate::{ChannelId, ClientId, Engine, Inlet, Outcome, QueueId, Rank, Refused, Sequence, TransactionId};

/// Sends wait in memory, so they have a limit: room for the largest message, twice.
pub const TRANSACTION_BYTES_MAX: usize = 2 * BODY_BYTES_MAX;
/// For all the open transactions of one client.
const STAGED_BYTES_MAX: usize = 2 * TRANSACTION_BYTES_MAX;

#[derive(Default)]
pub(crate) struct Transaction {
    /// It is rolled back when this client goes.
    pub client: Option<ClientId>,
    /// By which other clients may join or finish it.
    pub name: Option<Arc<str>>,
    pub since_ms: u64,
    pub sends: Vec<Send>,
    bytes: usize,
    pub sequences: Vec<Sequence>,
    pub settlements: Vec<Settlement>,
    /// The last tag that each channel's application has taken in it, to be settled at the commit.
    taken: BTreeMap<ChannelId, u64>,
    /// Why it can only be rolled back.
    pub doom: Option<String>,
    pub prepared: Option<Prepared>,
}

pub(crate) struct Settlement {
    pub channel: ChannelId,
    pub outcome: Outcome,
    pub deliveries: Vec<(u64, Unsettled)>,
}

/// A message that waits for its transaction's commit.
pub struct Send {
    pub(crate) inlet: Inlet,
    wants_return: bool,
    pub(crate) record: Record,
}

impl Send {
    pub fn message(&self) -> Message<'_> {
        stored_message(&self.record).message
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StagingError {
    #[error("the transaction is larger than {TRANSACTION_BYTES_MAX} bytes")]
    TooLarge,
    #[error("the open transactions of this connection are larger than {STAGED_BYTES_MAX} bytes together")]
    TooLargeTogether,
    #[error("{0}")]
    Paused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage<'a> {
    Open {
        is_empty: bool,
    },
    /// Some of its work failed, for this reason.
    Doomed(&'a str),
    Prepared,
}

impl Engine {
    /// The name must be free.
    pub fn begin(&mut self, client: ClientId, name: Option<Arc<str>>) -> TransactionId {
        let id = TransactionId(self.new_id());
        self.client_mut(client).transactions.insert(id);
        self.transaction_names.extend(name.clone().map(|name| (name, id)));
        let since_ms = self.now.wall_ms;
        self.transactions
            .insert(id, Transaction { client: Some(client), name, since_ms, ..Default::default() });
        id
    }

    /// How many it has begun, and neither ended nor prepared.
    pub fn open_transactions(&self, client: ClientId) -> usize {
        self.clients[&client].transactions.len()
    }

    pub fn find_transaction(&self, name: &str) -> Option<TransactionId> {
        self.transaction_names.get(name).copied()
    }

    /// `None` once it has ended.
    #[inline]
    pub fn stage(&self, id: TransactionId) -> Option<Stage<'_>> {
        self.transactions.get(&id).map(|transaction| match transaction {
            Transaction { prepared: Some(_), .. } => Stage::Prepared,
            Transaction { doom: Some(reason), .. } => Stage::Doomed(reason),
            Transaction { sends, settlements, .. } => {
                Stage::Open { is_empty: sends.is_empty() && settlements.is_empty() }
            }
        })
    }

    pub fn doom(&mut self, id: TransactionId, reason: String) {
        self.transaction_mut(id).doom.get_or_insert(reason);
    }

    /// It is routed at the commit, which gives it back if it `wants_return` and goes nowhere.
    pub fn publish_in(
        &mut self,
        id: TransactionId,
        inlet: Inlet,
        message: &Message<'_>,
        wants_return: bool,
    ) -> Result<(), StagingError> {
        if !self.unproductive_queues.is_empty() {
            let route = self.route(inlet, message);
            self.check_pauses(&route).map_err(|refused| StagingError::Paused(self.explain(refused)))?;
        }
        let stored =
            Stored { handle: Handle(self.new_position()), stored_ms: self.now.wall_ms, message: *message };
        let transaction = self.transactions.get_mut(&id).expect("the transaction is open");
        let client = transaction.client.and_then(|client| self.clients.get_mut(&client));
        let staged_bytes = &mut client.expect("an open transaction has a client").staged_bytes;
        let content_bytes = message.attributes.as_bytes().len() + message.headers.len() + message.body.len();
        let bytes =
            content_bytes + message.exchange.len() + message.routing_key.len() + 2 * size_of::<Send>();
        if transaction.bytes + bytes > TRANSACTION_BYTES_MAX {
            return Err(StagingError::TooLarge);
        } else if *staged_bytes + bytes > STAGED_BYTES_MAX {
            return Err(StagingError::TooLargeTogether);
        }
        transaction.bytes += bytes;
        *staged_bytes += bytes;
        // Laid out like the fact that it will become.
        transaction.sends.push(Send { inlet, wants_return, record: Record::detached(&(0u8, stored)) });
        Ok(())
    }

    /// Changes only what operators see, for a client that sends its settlements just before the commit.
    pub fn note_taken_in(&mut self, id: TransactionId, channel: ChannelId, last_tag: u64) {
        let taken = &mut self.transactions.get_mut(&id).expect("the transaction is open").taken;
        taken.entry(channel).and_modify(|tag| *tag = last_tag.max(*tag)).or_insert(last_tag);
    }

    /// The messages in queues that wait for its outcome, each with whether it is one of its sends.
    pub(crate) fn held_by<'a>(
        &'a self,
        transaction: &'a Transaction,
    ) -> impl Iterator<Item = (QueueId, Rank, bool)> {
        let sends = transaction.prepared.iter().flat_map(|prepared| &prepared.sends);
        let settled = transaction.settlements.iter().flat_map(|settlement| &settlement.deliveries);
        let taken = (transaction.taken.iter().filter(|_| transaction.prepared.is_none())).filter_map(
            |(channel, tag)| {
                Some(self.channels.get(channel)?.unsettled.iter().take_while(move |(own, _)| *own <= tag))
            },
        );
        let deliveries =
            settled.map(|(_, delivery)| delivery).chain(taken.flatten().map(|(_, delivery)| delivery));
        (sends.map(|&(queue, rank)| (queue, rank, true)))
            .chain(deliveries.map(|delivery| (delivery.queue, delivery.rank, false)))
    }

    /// Like [`Engine::settle`], at the commit.
    pub fn settle_in(
        &mut self,
        id: TransactionId,
        channel: ChannelId,
        tags: impl RangeBounds<u64>,
        outcome: &Outcome,
    ) {
        let unsettled = &mut self.channels.get_mut(&channel).expect("the channel is open").unsettled;
        let deliveries = unsettled.drain(tags);
        let settlements = &mut self.transactions.get_mut(&id).expect("the transaction is open").settlements;
        match settlements.last_mut() {
            Some(last) if (last.channel, &last.outcome) == (channel, outcome) => {
                last.deliveries.extend(deliveries)
            }
            _ => {
                let settlement =
                    Settlement { channel, outcome: outcome.clone(), deliveries: deliveries.collect() };
                // A client can settle nothing any number of times.
                settlements.extend((!settlement.deliveries.is_empty()).then_some(settlement));
            }
        }
    }

    /// Returns the sends that went nowhere and asked to be given back. After a refusal the
    /// transaction is as it was.
    pub fn commit(&mut self, id: TransactionId) -> Result<Vec<Send>, Refused> {
        self.check_transaction(id)?;
        let transaction = self.end_transaction(id, true);
        let mut returned = Vec::new();
        for send in transaction.sends {
            let is_routed = self.has_inlet(send.inlet) && self.publish_unchecked(send.inlet, &send.message());
            returned.extend((!is_routed && send.wants_return).then_some(send));
        }
        transaction.sequences.into_iter().for_each(|sequence| self.note_sequence(sequence, None));
        for Settlement { channel, outcome, deliveries } in transaction.settlements {
            self.end_deliveries(channel, deliveries.into_iter().map(|(_, delivery)| delivery), &outcome);
        }
        Ok(returned)
    }

    /// What it had settled is unsettled again, and still its channel's if that is open.
    pub fn roll_back(&mut self, id: TransactionId) {
        for Settlement { channel, deliveries, .. } in self.end_transaction(id, false).settlements {
            match self.channels.get_mut(&channel) {
                Some(channel) => {
                    deliveries.into_iter().for_each(|(tag, delivery)| channel.unsettled.insert(tag, delivery))
                }
                None => self.end_deliveries(
                    channel,
                    deliveries.into_iter().map(|(_, delivery)| delivery),
                    &self.abandonment(),
                ),
            }
        }
    }

    /// A rollback of which its client knows nothing, and so would not replay what it had received.
    pub fn abandon(&mut self, id: TransactionId) {
        for Settlement { channel, deliveries, .. } in self.end_transaction(id, false).settlements {
            self.end_deliveries(
                channel,
                deliveries.into_iter().map(|(_, delivery)| delivery),
                &Outcome::Abandoned,
            );
        }
    }

    /// A pause does not stop what was sent before it.
    pub(crate) fn check_transaction(&mut self, id: TransactionId) -> Result<(), Refused> {
        let sends = std::mem::take(&mut self.transaction_mut(id).sends);
        let messages: Vec<_> = sends
            .iter()
            .filter(|send| self.has_inlet(send.inlet))
            .map(|send| (send.inlet, send.message()))
            .collect();
        let outcome = self.check_room(messages.into_iter(), false);
        self.transaction_mut(id).sends = sends;
        outcome
    }

    fn end_transaction(&mut self, id: TransactionId, is_committed: bool) -> Transaction {
        let mut transaction = self.forget_transaction(id);
        transaction
            .prepared
            .take()
            .into_iter()
            .for_each(|prepared| self.finish_prepared(prepared, is_committed));
        transaction
    }

    pub(crate) fn forget_transaction(&mut self, id: TransactionId) -> Transaction {
        let transaction = self.transactions.remove(&id).expect("the transaction is open");
        transaction
            .prepared
            .iter()
            .for_each(|prepared| _ = self.timers.inquiries.remove(&prepared.timer(id)));
        transaction.name.iter().for_each(|name| _ = self.transaction_names.remove(name));
        if let Some(client) = transaction.client.map(|client| self.client_mut(client)) {
            client.transactions.remove(&id);
            client.staged_bytes -= transaction.bytes;
        }
        transaction
    }

    pub(crate) fn transaction_mut(&mut self, id: TransactionId) -> &mut Transaction {
        self.transactions.get_mut(&id).expect("the transaction is open")
    }
}
