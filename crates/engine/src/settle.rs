//! How a delivery ends.

use std::borrow::Cow;
use std::mem;
use std::ops::RangeBounds;

use plaitmq_message::Cause;
use plaitmq_store::Tier;

use crate::client::Unsettled;
use crate::fact::Fact;
use crate::messages::{Entry, Rank};
use crate::settings::tier;
use crate::{ChannelId, Engine, Event, QueueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    /// Back to its place, flagged as redelivered, unless that has happened too often.
    Failed,
    /// Back to its place as it was, because the application never saw it.
    Unseen,
    /// To the queue's dead-letter exchange. Without one, it is dropped.
    Dead(Cause),
    /// Likewise, but never dropped.
    Parked(Cause),
}

impl Engine {
    pub fn is_unsettled(&self, channel: ChannelId, tag: u64) -> bool {
        self.channels[&channel].unsettled.contains_key(&tag)
    }

    /// Ends the deliveries that a channel holds within a range of tags. In a transaction, that
    /// takes effect at the commit.
    pub fn settle(&mut self, id: ChannelId, tags: impl RangeBounds<u64>, outcome: Outcome) {
        let channel = self.channel_mut(id);
        match &mut channel.transaction {
            Some(transaction) => transaction.settle(channel.unsettled.extract_if(tags, |_, _| true), outcome),
            None => self.settle_now(id, tags, outcome),
        }
    }

    /// Like [`Engine::settle`], but outside any transaction.
    pub fn settle_now(&mut self, id: ChannelId, tags: impl RangeBounds<u64>, outcome: Outcome) {
        let mut unsettled = mem::take(&mut self.channel_mut(id).unsettled);
        self.end_deliveries(
            id,
            unsettled.extract_if(tags, |_, _| true).map(|(_, delivery)| delivery),
            outcome,
        );
        self.channel_mut(id).unsettled = unsettled;
    }

    /// Settles the deliveries among these events that want no acknowledgement.
    pub fn events_sent(&mut self, events: &[Event]) {
        let mut messages = mem::take(&mut self.turn.settling);
        for event in events {
            if let Event::Delivery(delivery) = event
                && delivery.is_auto_ack
            {
                let is_durable = delivery.commit_point != Default::default();
                messages[tier(is_durable) as usize].push((delivery.queue, delivery.rank));
            }
        }
        self.conclude(messages, Outcome::Acknowledged);
    }

    pub(crate) fn end_deliveries(
        &mut self,
        channel: ChannelId,
        deliveries: impl Iterator<Item = Unsettled>,
        outcome: Outcome,
    ) {
        let mut messages = mem::take(&mut self.turn.settling);
        let mut pushed = 0;
        for delivery in deliveries {
            // Its queue or its consumer may be gone by now.
            if let Some(entry) =
                self.queues.get(&delivery.queue).map(|queue| queue.messages.held[&delivery.rank])
            {
                messages[entry.location.tier() as usize].push((delivery.queue, delivery.rank));
            }
            let Some(id) = delivery.consumer else { continue };
            pushed += 1;
            if let Some(consumer) = self.consumers.get_mut(&id) {
                consumer.unsettled -= 1;
                if !consumer.is_listed {
                    self.offer(id);
                }
            }
        }
        let channel = self.channel_mut(channel);
        channel.pushed -= pushed;
        let starved = mem::take(&mut channel.starved);
        self.offer_again(starved);
        self.conclude(messages, outcome);
    }

    fn conclude(&mut self, mut by_tier: [Vec<(QueueId, Rank)>; 2], outcome: Outcome) {
        for (tier, messages) in
            Tier::BOTH.into_iter().zip(&mut by_tier).filter(|(_, messages)| !messages.is_empty())
        {
            match outcome {
                Outcome::Acknowledged => self.enact(tier, Fact::Settled(Cow::Borrowed(messages))),
                Outcome::Failed => self.fail(tier, messages),
                Outcome::Unseen => {
                    messages.iter().for_each(|&(queue, rank)| self.requeue(queue, rank, false))
                }
                Outcome::Dead(cause) => {
                    messages.iter().for_each(|&(queue, rank)| self.kill(queue, rank, tier, cause))
                }
                Outcome::Parked(cause) => {
                    messages.iter().for_each(|&(queue, rank)| self.park(queue, rank, tier, cause))
                }
            }
            messages.clear();
        }
        self.turn.settling = by_tier;
    }

    fn fail(&mut self, tier: Tier, messages: &mut Vec<(QueueId, Rank)>) {
        messages.retain(|&(id, rank)| {
            let queue = &self.queues[&id];
            let is_spent = queue
                .settings
                .failures_max
                .is_some_and(|max| u32::from(queue.messages.held[&rank].failures) >= max);
            if is_spent {
                self.kill(id, rank, tier, Cause::DeliveryLimit);
            }
            !is_spent
        });
        self.enact(tier, Fact::Failed(Cow::Borrowed(messages)));
    }

    #[inline]
    pub(crate) fn apply_settled(&mut self, id: QueueId, rank: Rank) {
        if let Some(entry) = self.remove_message(id, rank) {
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
    }

    #[inline]
    pub(crate) fn remove_message(&mut self, id: QueueId, rank: Rank) -> Option<Entry> {
        let queue = self.queues.get_mut(&id)?;
        let entry = queue.messages.remove(&mut self.store, rank)?;
        queue.dequeued += 1;
        if entry.unit.is_some() {
            self.mark_dirty(id);
        }
        Some(entry)
    }

    pub(crate) fn requeue(&mut self, id: QueueId, rank: Rank, has_failed: bool) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.messages.put_back(&mut self.store, rank, has_failed);
            self.mark_dirty(id);
        }
    }
}
