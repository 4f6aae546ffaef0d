//! A channel's sends and settlements, applied all together or not at all.
//!
//! A commit happens within one turn, and so within one journal batch. That is all its atomicity.

use std::collections::BTreeMap;
use std::mem;

use plaitmq_message::{BODY_BYTES_MAX, Message};

use crate::client::Unsettled;
use crate::publish::content_bytes;
use crate::{ChannelId, DiskFull, DropReason, Engine, ExchangeId, Outcome, Overflow, QueueId};

/// Sends wait in memory, so they have a limit: room for the largest message, twice.
pub const TRANSACTION_BYTES_MAX: usize = 2 * BODY_BYTES_MAX;

#[derive(Default)]
pub(crate) struct Transaction {
    sends: Vec<Send>,
    bytes: usize,
    settlements: Vec<(Outcome, Vec<(u64, Unsettled)>)>,
}

/// A message that waits for its transaction's commit.
pub struct Send {
    exchange: ExchangeId,
    wants_return: bool,
    encoded: Vec<u8>,
}

impl Send {
    pub fn message(&self) -> Message<'_> {
        postcard::from_bytes(&self.encoded).expect("our own encoding")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the transaction is larger than {TRANSACTION_BYTES_MAX} bytes")]
pub struct TransactionTooLarge;

/// Nothing was applied, and the transaction is as it was.
#[derive(Debug)]
pub enum CommitError {
    DiskFull,
    QueueFull(QueueId),
}

impl Transaction {
    pub fn settle(&mut self, deliveries: impl Iterator<Item = (u64, Unsettled)>, outcome: Outcome) {
        match self.settlements.last_mut() {
            Some((last, earlier)) if *last == outcome => earlier.extend(deliveries),
            _ => self.settlements.push((outcome, deliveries.collect())),
        }
    }
}

impl Engine {
    /// From now on the channel is always in a transaction: each commit or rollback begins the next.
    pub fn begin_transactions(&mut self, channel: ChannelId) {
        self.channel_mut(channel).transaction.get_or_insert_default();
    }

    /// It is routed at the commit, which gives it back if it `wants_return` and goes nowhere.
    pub fn publish_in_transaction(
        &mut self,
        channel: ChannelId,
        exchange: ExchangeId,
        message: &Message<'_>,
        wants_return: bool,
    ) -> Result<(), TransactionTooLarge> {
        let transaction = self.transaction_mut(channel);
        let encoded = postcard::to_extend(message, Vec::with_capacity(content_bytes(message) as usize + 64))
            .expect("a message serializes");
        let bytes = transaction.bytes + encoded.capacity() + size_of::<Send>();
        if bytes > TRANSACTION_BYTES_MAX {
            return Err(TransactionTooLarge);
        }
        transaction.bytes = bytes;
        transaction.sends.push(Send { exchange, wants_return, encoded });
        Ok(())
    }

    /// Returns the sends that went nowhere and asked to be given back.
    pub fn commit(&mut self, channel: ChannelId) -> Result<Vec<Send>, CommitError> {
        let transaction = mem::take(self.transaction_mut(channel));
        if let Err(error) = self.check_room(&transaction) {
            *self.transaction_mut(channel) = transaction;
            return Err(error);
        }
        let mut returned = Vec::new();
        for send in transaction.sends {
            let message = send.message();
            let route = self.route_send(send.exchange, &message);
            let is_routed = !route.is_empty();
            self.place(route, None, &message);
            self.turn.has_published = true;
            self.count_drops(DropReason::Unroutable, u64::from(!is_routed));
            returned.extend((!is_routed && send.wants_return).then_some(send));
        }
        for (outcome, deliveries) in transaction.settlements {
            self.end_deliveries(channel, deliveries.into_iter().map(|(_, delivery)| delivery), outcome);
        }
        Ok(returned)
    }

    /// What it had settled is unsettled again, and still the channel's.
    pub fn roll_back(&mut self, channel: ChannelId) {
        let channel = self.channel_mut(channel);
        let settlements =
            channel.transaction.as_mut().map(|transaction| mem::take(&mut **transaction).settlements);
        channel.unsettled.extend(settlements.into_iter().flatten().flat_map(|(_, deliveries)| deliveries));
    }

    fn check_room(&mut self, transaction: &Transaction) -> Result<(), CommitError> {
        let (mut added, mut largest_bytes) = (BTreeMap::<QueueId, (u64, u64)>::new(), None);
        for send in &transaction.sends {
            let message = send.message();
            let route = self.route_send(send.exchange, &message);
            for id in route
                .queues
                .iter()
                .filter(|id| self.queues[id].settings.overflow != Overflow::DropLeastUrgent)
            {
                let (count, body_bytes) = added.entry(*id).or_default();
                (*count, *body_bytes) = (*count + 1, *body_bytes + message.body.len() as u64);
            }
            largest_bytes = largest_bytes.max(Some(self.largest_bytes(&route)));
            self.turn.route = Some(route);
        }
        if let Some((id, _)) = added
            .into_iter()
            .find(|(id, (count, body_bytes))| self.queues[id].overflows_with(*count, *body_bytes))
        {
            return Err(CommitError::QueueFull(id));
        }
        // One that only settles is what frees a full disk.
        let Some(largest_bytes) = largest_bytes else { return Ok(()) };
        self.check_space(transaction.bytes as u64, || largest_bytes).map_err(|DiskFull| CommitError::DiskFull)
    }

    /// The exchange may have been deleted since.
    fn route_send(&mut self, exchange: ExchangeId, message: &Message<'_>) -> Box<crate::route::Route> {
        if self.exchanges.contains_key(&exchange) {
            self.route(exchange, message)
        } else {
            self.empty_route()
        }
    }

    fn transaction_mut(&mut self, channel: ChannelId) -> &mut Transaction {
        self.channel_mut(channel).transaction.as_mut().expect("the channel has begun transactions")
    }
}
