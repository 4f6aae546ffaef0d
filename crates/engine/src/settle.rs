//! How a delivery ends.

use std::borrow::Cow;
use std::mem;
use std::ops::RangeBounds;

use plaitmq_store::Tier;

use crate::fact::Fact;
use crate::queue::{Parked, Rank};
use crate::{ChannelId, DropReason, Engine, Event, ParkCause, QueueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    /// Back to its place, flagged as redelivered.
    Failed,
    /// Back to its place as it was, because the application never saw it.
    Unseen,
    Dropped(DropReason),
    Parked(ParkCause),
}

impl Engine {
    pub fn is_unsettled(&self, channel: ChannelId, tag: u64) -> bool {
        self.channels[&channel].unsettled.contains_key(&tag)
    }

    /// Ends the deliveries that a channel holds within a range of tags.
    pub fn settle(&mut self, channel: ChannelId, tags: impl RangeBounds<u64>, outcome: Outcome) {
        let mut messages = mem::take(&mut self.turn.settling);
        let mut credited = Vec::new();
        let unsettled = &mut self.channels.get_mut(&channel).expect("the channel is open").unsettled;
        for (_, delivery) in unsettled.extract_if(tags, |_, _| true) {
            // Its queue or its consumer may be gone by now.
            if let Some(entry) = self.queues.get(&delivery.queue).map(|queue| queue.held[&delivery.rank]) {
                messages[entry.location.tier() as usize].push((delivery.queue, delivery.rank));
            }
            if let Some(id) = delivery.consumer
                && let Some(consumer) = self.consumers.get_mut(&id)
            {
                consumer.unsettled -= 1;
                if !consumer.is_listed && credited.last() != Some(&id) {
                    credited.push(id);
                }
            }
        }
        credited.into_iter().for_each(|consumer| self.offer(consumer));
        self.conclude(messages, outcome);
    }

    /// Settles the deliveries among these events that want no acknowledgement.
    pub fn events_sent(&mut self, events: &[Event]) {
        let mut messages = mem::take(&mut self.turn.settling);
        for event in events {
            if let Event::Delivery(delivery) = event
                && delivery.is_auto_ack
            {
                let is_durable = delivery.commit_point != Default::default();
                messages[crate::definition::tier(is_durable) as usize].push((delivery.queue, delivery.rank));
            }
        }
        self.conclude(messages, Outcome::Acknowledged);
    }

    fn conclude(&mut self, mut by_tier: [Vec<(QueueId, Rank)>; 2], outcome: Outcome) {
        for (tier, messages) in
            Tier::BOTH.into_iter().zip(&mut by_tier).filter(|(_, messages)| !messages.is_empty())
        {
            match outcome {
                Outcome::Acknowledged => self.enact(tier, Fact::Settled(Cow::Borrowed(messages))),
                Outcome::Failed => self.enact(tier, Fact::Failed(Cow::Borrowed(messages))),
                Outcome::Unseen => {
                    messages.iter().for_each(|&(queue, rank)| self.requeue(queue, rank, false))
                }
                Outcome::Dropped(reason) => {
                    self.enact(tier, Fact::Settled(Cow::Borrowed(messages)));
                    self.count_drops(reason, messages.len() as u64);
                }
                Outcome::Parked(cause) => {
                    messages
                        .iter()
                        .for_each(|&(queue, rank)| self.enact(tier, Fact::Parked { queue, rank, cause }));
                }
            }
            messages.clear();
        }
        self.turn.settling = by_tier;
    }

    #[inline]
    pub(crate) fn apply_settled(&mut self, id: QueueId, rank: Rank) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(entry) = queue.remove(&mut self.store, rank) else { return };
        queue.dequeued += 1;
        self.references.release(&mut self.store, entry.location, entry.is_shared);
    }

    pub(crate) fn requeue(&mut self, id: QueueId, rank: Rank, has_failed: bool) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(mut entry) = queue.remove(&mut self.store, rank) else { return };
        entry.failures = entry.failures.saturating_add(has_failed.into());
        queue.add(&mut self.store, rank, entry);
        self.mark_dirty(id);
    }

    pub(crate) fn apply_parked(&mut self, id: QueueId, rank: Rank, cause: ParkCause) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let Some(entry) = queue.remove(&mut self.store, rank) else { return };
        let parked = self.parked.entry((queue.host, queue.name.clone())).or_default();
        parked[entry.location.tier()].insert(&mut self.store, rank.position(), Parked { entry, cause });
    }
}
