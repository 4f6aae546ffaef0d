//! Clients, their channels and their consumers. None of this is journalled.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;

use crate::messages::Rank;
use crate::transaction::Transaction;
use crate::{ChannelId, ClientId, ConsumerId, Engine, Event, HostId, Outcome, Partition, QueueId, Read};

#[derive(Default)]
pub(crate) struct Client {
    pub outbox: Vec<Event>,
    /// How much more its connection can take. One that has stopped reading is passed over.
    pub room_bytes: i64,
    /// Consumers that were passed over for lack of room.
    pub starved: Vec<ConsumerId>,
    /// Reads that have their answer, and wait for room.
    pub starved_reads: VecDeque<(Partition, Read)>,
    pub channels: BTreeSet<ChannelId>,
    pub owned_queues: BTreeSet<QueueId>,
    /// The groups that it has joined, and under which name.
    pub memberships: BTreeSet<(HostId, Arc<str>, Arc<str>)>,
}

pub(crate) struct Channel {
    pub client: ClientId,
    pub last_tag: u64,
    pub unsettled: BTreeMap<u64, Unsettled>,
    pub consumers: BTreeSet<ConsumerId>,
    /// A prefetch that its consumers share, what they hold against it, and those that it stops.
    pub prefetch: Option<u32>,
    pub pushed: u32,
    pub starved: Vec<ConsumerId>,
    pub transaction: Option<Box<Transaction>>,
}

impl Channel {
    #[inline]
    pub fn has_credit(&self) -> bool {
        self.prefetch.is_none_or(|prefetch| self.pushed < prefetch)
    }
}

pub(crate) struct Unsettled {
    pub queue: QueueId,
    pub rank: Rank,
    pub consumer: Option<ConsumerId>,
}

pub(crate) struct Consumer {
    pub client: ClientId,
    pub channel: ChannelId,
    pub queue: QueueId,
    pub options: ConsumerOptions,
    pub unsettled: u32,
    /// Whether it is in its queue's rota, or among the starved of its channel or its client.
    pub is_listed: bool,
}

impl Consumer {
    #[inline]
    pub fn has_credit(&self) -> bool {
        self.options.is_auto_ack || self.options.prefetch.is_none_or(|prefetch| self.unsettled < prefetch)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ConsumerOptions {
    /// The most unsettled deliveries that it may hold.
    pub prefetch: Option<u32>,
    /// A delivery is settled as soon as it has been sent.
    pub is_auto_ack: bool,
    /// Must be the queue's only consumer.
    pub is_exclusive: bool,
    /// It gets only what those with a higher one have no room for.
    pub priority: i32,
}

#[derive(Debug, thiserror::Error)]
#[error("the queue is in exclusive use")]
pub struct InExclusiveUse;

impl Engine {
    pub fn connect(&mut self) -> ClientId {
        let id = ClientId(self.new_id());
        self.clients.insert(id, Client::default());
        id
    }

    /// Returns all that the client held. `unsent` are events that it took but did not pass on.
    pub fn disconnect(&mut self, id: ClientId, unsent: &[Event]) {
        self.close_client(id);
        let client = self.clients.remove(&id).expect("the client is connected");
        for event in unsent.iter().chain(&client.outbox) {
            if let Event::Delivery(delivery) = event
                && delivery.is_auto_ack
            {
                self.requeue(delivery.queue, delivery.rank, false);
            }
        }
    }

    /// Ends all that a client has open, so that a goodbye can follow its effects.
    pub fn close_client(&mut self, id: ClientId) {
        for channel in self.clients[&id].channels.clone() {
            self.close_channel(channel);
        }
        for queue in self.clients[&id].owned_queues.clone() {
            self.delete_queue(queue);
        }
        for (host, group, member) in self.clients[&id].memberships.clone() {
            self.leave_group(id, host, &group, &member);
        }
    }

    pub fn open_channel(&mut self, client: ClientId) -> ChannelId {
        let id = ChannelId(self.new_id());
        let (unsettled, consumers, starved) = Default::default();
        self.channels.insert(
            id,
            Channel {
                client,
                last_tag: 0,
                unsettled,
                consumers,
                prefetch: None,
                pushed: 0,
                starved,
                transaction: None,
            },
        );
        self.client_mut(client).channels.insert(id);
        id
    }

    /// Cancels its consumers, and returns what it holds as failed.
    pub fn close_channel(&mut self, id: ChannelId) {
        self.roll_back(id);
        self.settle_now(id, .., if self.upkeep.is_stopping { Outcome::Unseen } else { Outcome::Failed });
        for consumer in self.channels[&id].consumers.clone() {
            self.cancel_consumer(consumer);
        }
        let channel = self.channels.remove(&id).expect("the channel is open");
        self.client_mut(channel.client).channels.remove(&id);
    }

    pub fn consume(
        &mut self,
        channel: ChannelId,
        queue: QueueId,
        options: ConsumerOptions,
    ) -> Result<ConsumerId, InExclusiveUse> {
        let rival = self.queues[&queue].consumers.first().map(|rival| &self.consumers[rival]);
        let takes_turns = self.queues[&queue].settings.has_single_active_consumer;
        if rival.is_some_and(|rival| options.is_exclusive || rival.options.is_exclusive)
            || options.is_exclusive && takes_turns
        {
            return Err(InExclusiveUse);
        }
        let id = ConsumerId(self.new_id());
        self.queue_mut(queue).consumers.insert(id);
        self.mark_used(queue);
        let state = self.channel_mut(channel);
        state.consumers.insert(id);
        let client = state.client;
        self.consumers
            .insert(id, Consumer { client, channel, queue, options, unsettled: 0, is_listed: false });
        self.offer(id);
        Ok(id)
    }

    pub fn set_prefetch(&mut self, id: ConsumerId, prefetch: Option<u32>) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.options.prefetch = prefetch;
            self.offer(id);
        }
    }

    pub fn set_channel_prefetch(&mut self, id: ChannelId, prefetch: Option<u32>) {
        let channel = self.channel_mut(id);
        channel.prefetch = prefetch;
        let starved = mem::take(&mut channel.starved);
        self.offer_again(starved);
    }

    /// What it holds stays with its channel.
    pub fn cancel_consumer(&mut self, id: ConsumerId) {
        let Some(queue_id) = self.consumers.get(&id).map(|consumer| consumer.queue) else { return };
        self.forget_consumer(id);
        let queue = self.queue_mut(queue_id);
        queue.consumers.remove(&id);
        queue.rota.remove(id);
        match queue.consumers.first().copied() {
            // It may be the single active one now.
            Some(first) => self.offer(first),
            None if queue.settings.is_auto_delete => _ = self.delete_queue(queue_id),
            None => {
                self.end_exposure(queue_id);
                self.mark_used(queue_id);
            }
        }
    }

    /// Says how many bytes of deliveries the client's connection can take from now on.
    pub fn set_room(&mut self, id: ClientId, bytes: usize) {
        let client = self.client_mut(id);
        client.room_bytes = bytes as i64;
        if bytes > 0 {
            let starved = mem::take(&mut client.starved);
            self.offer_again(starved);
        }
        while let client = self.client_mut(id)
            && client.room_bytes > 0
            && let Some((partition, read)) = client.starved_reads.pop_front()
        {
            self.answer_read(partition, read);
        }
    }

    #[inline]
    pub fn has_events(&self, client: ClientId) -> bool {
        !self.clients[&client].outbox.is_empty()
    }

    /// Swaps a client's new events into an empty list. Follow up with [`Engine::events_sent`].
    pub fn take_events(&mut self, client: ClientId, events: &mut Vec<Event>) {
        assert!(events.is_empty());
        mem::swap(&mut self.client_mut(client).outbox, events);
    }

    pub(crate) fn send_event(&mut self, id: ClientId, event: Event) {
        let outbox = &mut self.clients.get_mut(&id).expect("the client is connected").outbox;
        if outbox.is_empty() {
            self.turn.woken.push(id);
        }
        outbox.push(event);
    }

    pub(crate) fn client_mut(&mut self, id: ClientId) -> &mut Client {
        self.clients.get_mut(&id).expect("the client is connected")
    }

    #[inline]
    pub(crate) fn channel_mut(&mut self, id: ChannelId) -> &mut Channel {
        self.channels.get_mut(&id).expect("the channel is open")
    }

    pub(crate) fn forget_consumer(&mut self, id: ConsumerId) -> Consumer {
        let consumer = self.consumers.remove(&id).expect("the consumer exists");
        self.channel_mut(consumer.channel).consumers.remove(&id);
        consumer
    }
}
