//! How a delivery ends.

use std::borrow::Cow;
use std::mem;
use std::ops::RangeBounds;
use std::sync::Arc;

use plaitmq_message::{Attribute, Attributes, Cause, DETAIL_BYTES_MAX, HAPPENINGS_MAX, Happening, What};
use plaitmq_store::Tier;

use crate::client::Unsettled;
use crate::durability::fact::{Fact, Failure};
use crate::queues::entry::{Flags, Rank, at};
use crate::queues::messages::Item;
use crate::settings::tier;
use crate::{ChannelId, Engine, Event, QueueId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Acknowledged,
    /// Back to its place as it was, because the application never saw it.
    Unseen,
    /// Back to its place, flagged as redelivered, unless that has happened too often.
    Returned,
    /// Likewise, because its consumer has gone.
    Abandoned,
    Rejected,
    Expired,
    /// A client that redelivers by itself has given up. Where the queue has rules for redelivery,
    /// that is one failed attempt, and elsewhere it is the message's end.
    GivenUp {
        error: Arc<str>,
        deliveries: Option<u32>,
    },
    Unconvertible(Arc<str>),
}

impl Engine {
    pub fn is_unsettled(&self, channel: ChannelId, tag: u64) -> bool {
        self.channels[&channel].unsettled.contains_key(&tag)
    }

    /// Ends the deliveries that a channel holds within a range of tags.
    pub fn settle(&mut self, id: ChannelId, tags: impl RangeBounds<u64>, outcome: &Outcome) {
        let mut unsettled = mem::take(&mut self.channel_mut(id).unsettled);
        self.end_deliveries(id, unsettled.drain(tags).map(|(_, delivery)| delivery), outcome);
        self.channel_mut(id).unsettled = unsettled;
    }

    /// Settles the deliveries among these events that want no acknowledgement, or were not sent
    /// because their protocol cannot carry them.
    pub fn events_sent(&mut self, events: &[Event]) {
        let mut messages = mem::take(&mut self.turn.settling);
        for event in events {
            let Event::Delivery(delivery) = event else { continue };
            let tier = tier(delivery.commit_point != Default::default());
            match delivery.obstacle.get().map(|reason| Outcome::Unconvertible(reason.clone())) {
                None if delivery.is_auto_ack => messages[tier as usize].push((delivery.queue, delivery.rank)),
                None => {}
                Some(outcome) if delivery.is_auto_ack => {
                    self.end_attempts(delivery.channel, &[(delivery.queue, delivery.rank)], tier, &outcome)
                }
                Some(outcome) if self.channels.contains_key(&delivery.channel) => {
                    self.settle(delivery.channel, delivery.tag..=delivery.tag, &outcome)
                }
                Some(_) => {}
            }
        }
        self.conclude(ChannelId::NONE, messages, &Outcome::Acknowledged);
    }

    /// The channel may be gone by now, if a transaction has outlived it.
    pub(crate) fn end_deliveries(
        &mut self,
        channel: ChannelId,
        deliveries: impl Iterator<Item = Unsettled>,
        outcome: &Outcome,
    ) {
        let mut messages = mem::take(&mut self.turn.settling);
        let mut charged = 0;
        for delivery in deliveries {
            // So may its queue or its consumer.
            if let Some(queue) = self.queues.get(&delivery.queue) {
                messages[queue.messages.held[&delivery.rank].entry.tier() as usize]
                    .push((delivery.queue, delivery.rank));
            }
            charged += u32::from(delivery.is_charged);
            let Some(id) = delivery.consumer else { continue };
            if let Some(consumer) = self.consumers.get_mut(&id) {
                (consumer.unsettled, consumer.is_benched) = (consumer.unsettled - 1, false);
                if !consumer.is_listed {
                    self.offer(id);
                }
            }
        }
        self.refund(channel, charged);
        self.conclude(channel, messages, outcome);
    }

    fn conclude(&mut self, channel: ChannelId, mut by_tier: [Vec<(QueueId, Rank)>; 2], outcome: &Outcome) {
        for (tier, messages) in
            Tier::BOTH.into_iter().zip(&mut by_tier).filter(|(_, messages)| !messages.is_empty())
        {
            match outcome {
                Outcome::Acknowledged => self.enact(tier, Fact::Settled(Cow::Borrowed(messages))),
                Outcome::Unseen => messages.iter().for_each(|&(queue, rank)| self.requeue(queue, rank)),
                _ => {
                    messages.sort_by_key(|(queue, _)| *queue);
                    for run in messages.chunk_by(|(a, _), (b, _)| a == b) {
                        self.end_attempts(channel, run, tier, outcome);
                    }
                }
            }
            messages.clear();
        }
        self.turn.settling = by_tier;
    }

    /// For messages of one queue whose delivery has come to nothing.
    fn end_attempts(
        &mut self,
        channel: ChannelId,
        messages: &[(QueueId, Rank)],
        tier: Tier,
        outcome: &Outcome,
    ) {
        let id = messages[0].0;
        let Some(settings) = self.queues.get(&id).map(|queue| queue.settings.clone()) else { return };
        let (what, error, cause) = match outcome {
            Outcome::Acknowledged | Outcome::Unseen => unreachable!("these are no failures"),
            Outcome::Returned => (Some(What::Returned), "", None),
            Outcome::Abandoned => (Some(What::Abandoned), "", None),
            Outcome::Rejected => (Some(What::Rejected), "", Some(Cause::Rejected)),
            Outcome::Expired => (None, "", Some(Cause::Expired)),
            Outcome::GivenUp { error, deliveries } => {
                (Some(What::GivenUp { deliveries: *deliveries }), &**error, None)
            }
            Outcome::Unconvertible(reason) => {
                let queue = self.queue_site(id);
                tracing::warn!("a message in {queue} cannot be converted for its consumer: {reason:?}");
                (Some(What::NotConverted), &**reason, Some(Cause::Unconvertible))
            }
        };
        let note = what
            .map(|what| self.note_of(id, what, &self.describe_holder(channel, id), error))
            .unwrap_or_default();
        let is_abandoned = *outcome == Outcome::Abandoned;
        let (mut failed, mut excused) = (Vec::new(), Vec::new());
        for &(_, rank) in messages {
            let held = &mut self.queues.get_mut(&id).expect("just seen").messages;
            let entry = held.held[&rank].entry;
            let own_max = || Attributes::new(&held.note(&mut self.store, rank, &entry)?).terms().failures_max;
            let failures_max = settings.failures_max.or_else(own_max);
            let is_excused =
                is_abandoned && messages.len() > 1 && failures_max.is_some() && entry.excused < u8::MAX;
            let is_spent = match failures_max {
                Some(max) => !is_excused && u32::from(entry.failures - u16::from(entry.excused)) >= max,
                None => matches!(outcome, Outcome::GivenUp { .. }) && settings.backoff.is_none(),
            };
            match cause.or(is_spent.then_some(Cause::DeliveryLimit)) {
                Some(cause) => self.kill(id, rank, &entry, cause, &note),
                None if is_excused => excused.push(rank),
                None => failed.push(rank),
            }
        }
        for (ranks, is_excused) in
            [(failed, false), (excused, true)].into_iter().filter(|(ranks, _)| !ranks.is_empty())
        {
            let backoff =
                settings.backoff.filter(|_| !is_abandoned).map(|backoff| (self.now.wall_ms, backoff));
            self.enact(tier, Fact::Failed(Failure { queue: id, ranks, is_excused, backoff, note: &note }));
        }
    }

    /// One happening in a queue, encoded.
    pub(crate) fn note_of(&self, queue: QueueId, what: What, who: &str, detail: &str) -> Vec<u8> {
        let (place, detail) =
            (&self.queues[&queue].site.name, &detail[..detail.floor_char_boundary(DETAIL_BYTES_MAX)]);
        let mut note = Vec::with_capacity(place.len() + who.len() + detail.len() + 32);
        Attribute::Happening(Happening { wall_ms: self.now.wall_ms, what, place, who: who.into(), detail })
            .append_to(&mut note);
        note
    }

    pub(crate) fn apply_failed(&mut self, failure: &Failure<'_>) {
        let Some(queue) = self.queues.get_mut(&failure.queue) else { return };
        let (messages, store) = (&mut queue.messages, &mut self.store);
        for &rank in &failure.ranks {
            let Some(entry) = messages.get(store, rank) else { continue };
            let earlier = messages.note(store, rank, &entry).unwrap_or_default();
            let note = match usize::from(entry.failures) {
                // Nothing has to be trimmed yet.
                ..HAPPENINGS_MAX => [&earlier, failure.note].concat(),
                _ => Attributes::new(&earlier).rewrite(|_| true, Attributes::new(failure.note).iter()),
            };
            messages.set_note(store, rank, entry.tier(), note.into());
            messages.put_back(store, rank, |entry| {
                let strikes = entry.failures - u16::from(entry.excused);
                entry.not_before_ms = failure
                    .backoff
                    .and_then(|(from_ms, backoff)| at(from_ms.saturating_add(backoff.delay_ms(strikes))));
                entry.failures = entry.failures.saturating_add(1);
                entry.excused = entry.excused.saturating_add(failure.is_excused.into());
                entry.flags |= Flags::HAS_NOTE;
            });
        }
        self.mark_dirty(failure.queue);
    }

    #[inline(always)]
    pub(crate) fn apply_settled(&mut self, id: QueueId, rank: Rank) {
        if let Some(Item { entry, .. }) = self.remove_message(id, rank) {
            self.references.release(&mut self.store, entry.location, entry.is(Flags::SHARED));
        }
    }

    #[inline(always)]
    pub(crate) fn remove_message(&mut self, id: QueueId, rank: Rank) -> Option<Item> {
        let queue = self.queues.get_mut(&id)?;
        let item = queue.messages.remove(&mut self.store, rank)?;
        queue.dequeued += u64::from(!item.entry.is(Flags::WITHHELD));
        if item.entry.unit.is_some() {
            self.mark_dirty(id);
        }
        Some(item)
    }

    /// Leaves no trace of the delivery.
    pub(crate) fn requeue(&mut self, id: QueueId, rank: Rank) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.messages.put_back(&mut self.store, rank, |_| {});
            self.mark_dirty(id);
        }
    }
}
