//! Clients and their channels. None of this is journalled.

use std::any::Any;
use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::mem;
use std::net::SocketAddr;
use std::ops::RangeBounds;
use std::sync::Arc;

use crate::fifo_map::FifoMap;
use crate::queues::entry::Rank;
use crate::{
    ChannelId, ClientId, ConsumerId, Engine, Event, HostId, Outcome, Partition, QueueId, Read, TransactionId,
};

/// Who a client is, for operators.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub protocol: &'static str,
    pub address: Option<SocketAddr>,
    /// What it calls itself.
    pub name: Option<Arc<str>>,
    /// These two come with its login. A guest has no user.
    pub user: Option<Arc<str>>,
    pub host: Option<HostId>,
    /// The node of the cluster that passes its bytes on.
    pub relayed_by: Option<u64>,
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} client", self.protocol)?;
        self.name.iter().try_for_each(|name| write!(formatter, " {name}"))?;
        self.address.iter().try_for_each(|address| write!(formatter, " at {address}"))
    }
}

/// A name that a client chose is cut here.
pub(crate) const LABEL_BYTES_MAX: usize = 128;

#[derive(Default)]
pub(crate) struct Client {
    pub identity: Identity,
    pub since_ms: u64,
    pub outbox: Vec<Event>,
    /// How much more its connection can take. One that has stopped reading is passed over.
    pub room_bytes: i64,
    /// Consumers that were passed over for lack of room.
    pub starved: Vec<ConsumerId>,
    /// Reads that have their answer, and wait for room.
    pub starved_reads: VecDeque<(Partition, Read)>,
    pub channels: BTreeSet<ChannelId>,
    pub transactions: BTreeSet<TransactionId>,
    /// The size of the sends that wait in those.
    pub staged_bytes: usize,
    pub owned_queues: BTreeSet<QueueId>,
    /// The groups that it has joined, and under which name.
    pub memberships: BTreeSet<(HostId, Arc<str>, Arc<str>)>,
    pub coordinators: BTreeSet<Arc<str>>,
}

pub(crate) struct Channel {
    pub client: ClientId,
    pub last_tag: u64,
    pub unsettled: FifoMap<u64, Unsettled>,
    pub consumers: BTreeSet<ConsumerId>,
    /// A prefetch that its consumers share, what they hold against it, and those that it stops.
    pub prefetch: Option<u32>,
    pub charged: u32,
    pub starved: Vec<ConsumerId>,
}

impl Channel {
    #[inline]
    pub fn has_credit(&self) -> bool {
        self.prefetch.is_none_or(|prefetch| self.charged < prefetch)
    }
}

pub(crate) struct Unsettled {
    /// [`QueueId::NONE`] once an operator has taken the message away.
    pub queue: QueueId,
    pub rank: Rank,
    pub consumer: Option<ConsumerId>,
    /// Whether it counts against its channel's prefetch.
    pub is_charged: bool,
}

impl Engine {
    pub fn connect(&mut self, identity: Identity) -> ClientId {
        let id = ClientId(self.new_id());
        self.clients.insert(id, Client { identity, since_ms: self.now.wall_ms, ..Client::default() });
        id
    }

    pub fn name_client(&mut self, id: ClientId, name: &str) {
        self.client_mut(id).identity.name = Some(name[..name.floor_char_boundary(LABEL_BYTES_MAX)].into());
    }

    /// Returns all that the client held. `unsent` are events that it took but did not pass on.
    pub fn disconnect(&mut self, id: ClientId, unsent: &[Event]) {
        self.close_client(id);
        let client = self.clients.remove(&id).expect("the client is connected");
        for event in unsent.iter().chain(&client.outbox) {
            if let Event::Delivery(delivery) = event
                && delivery.is_auto_ack
            {
                self.requeue(delivery.queue, delivery.rank);
            }
        }
    }

    /// Ends all that a client has open, so that a goodbye can follow its effects.
    pub fn close_client(&mut self, id: ClientId) {
        for transaction in self.clients[&id].transactions.clone() {
            self.roll_back(transaction);
        }
        for channel in self.clients[&id].channels.clone() {
            self.close_channel(channel);
        }
        for queue in self.clients[&id].owned_queues.clone() {
            self.delete_queue(queue);
        }
        for (host, group, member) in self.clients[&id].memberships.clone() {
            self.leave_group(id, host, &group, &member);
        }
        for coordinator in self.clients[&id].coordinators.clone() {
            self.answer_for(id, &coordinator, false);
        }
        self.queue_watchers.remove(&id);
    }

    /// Closes another client at once, and says whether it was connected. Its last event tells it why.
    pub fn evict(&mut self, id: ClientId, reason: &str) -> bool {
        let is_connected = self.clients.contains_key(&id);
        if is_connected {
            self.send_event(id, Event::Evicted(reason.into()));
            self.close_client(id);
        }
        is_connected
    }

    pub fn evict_where(&mut self, reason: &str, is_chosen: impl Fn(&Self, &Identity) -> bool) {
        let chosen = self.clients.iter().filter(|(_, client)| is_chosen(self, &client.identity));
        let mut chosen: Vec<ClientId> = chosen.map(|(id, _)| *id).collect();
        chosen.sort_unstable();
        chosen.into_iter().for_each(|client| _ = self.evict(client, reason));
    }

    /// Passes something from one connection of a protocol to another, in order with its deliveries.
    pub fn tell(&mut self, id: ClientId, notice: Arc<dyn Any + Send + Sync>) {
        if self.clients.contains_key(&id) {
            self.send_event(id, Event::Notice(notice));
        }
    }

    pub fn open_channel(&mut self, client: ClientId) -> ChannelId {
        let id = ChannelId(self.new_id());
        let (unsettled, consumers, starved) = Default::default();
        self.channels.insert(
            id,
            Channel { client, last_tag: 0, unsettled, consumers, prefetch: None, charged: 0, starved },
        );
        self.client_mut(client).channels.insert(id);
        id
    }

    /// Cancels its consumers, and returns what it holds outside any transaction.
    pub fn close_channel(&mut self, id: ChannelId) {
        self.settle(id, .., &self.abandonment());
        for consumer in self.channels[&id].consumers.clone() {
            self.cancel_consumer(consumer);
        }
        let channel = self.channels.remove(&id).expect("the channel is open");
        self.client_mut(channel.client).channels.remove(&id);
    }

    pub fn set_channel_prefetch(&mut self, id: ChannelId, prefetch: Option<u32>) {
        self.channel_mut(id).prefetch = prefetch;
        self.refund(id, 0);
    }

    /// These deliveries stay unsettled, but no longer count against the channel's prefetch.
    pub fn stop_charging(&mut self, id: ChannelId, tags: impl RangeBounds<u64>) {
        let deliveries = self.channel_mut(id).unsettled.range_mut(tags);
        let count = deliveries.map(|delivery| u32::from(mem::take(&mut delivery.is_charged))).sum();
        self.refund(id, count);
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

    /// Like [`Engine::has_events`] for a client that had none when the turn began, and cheaper.
    #[inline]
    pub fn has_new_events(&self, client: ClientId) -> bool {
        !self.turn.woken.is_empty() && self.has_events(client)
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

    /// A stop is not the fault of what clients hold.
    pub(crate) fn abandonment(&self) -> Outcome {
        if self.upkeep.is_stopping { Outcome::Unseen } else { Outcome::Abandoned }
    }

    #[inline]
    pub(crate) fn refund(&mut self, id: ChannelId, count: u32) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        channel.charged -= count;
        if channel.has_credit() && !channel.starved.is_empty() {
            let starved = mem::take(&mut channel.starved);
            self.offer_again(starved);
        }
    }

    /// Who has a queue's messages through a channel, in words.
    pub(crate) fn describe_holder(&self, id: ChannelId, queue: QueueId) -> String {
        let Some(channel) = self.channels.get(&id) else { return "a consumer that has closed".into() };
        let identity = &self.clients[&channel.client].identity;
        let mut consumers =
            channel.consumers.iter().map(|id| &self.consumers[id]).filter(|consumer| consumer.queue == queue);
        match (consumers.next(), consumers.next()) {
            (Some(consumer), None) => format!("consumer {} of {identity}", consumer.options.name),
            _ => identity.to_string(),
        }
    }

    #[inline]
    pub(crate) fn send_event(&mut self, id: ClientId, event: Event) {
        let outbox = &mut self.clients.get_mut(&id).expect("the client is connected").outbox;
        if outbox.is_empty() {
            self.turn.woken.push(id);
        }
        outbox.push(event);
    }

    #[inline]
    pub(crate) fn client_mut(&mut self, id: ClientId) -> &mut Client {
        self.clients.get_mut(&id).expect("the client is connected")
    }

    #[inline]
    pub(crate) fn channel_mut(&mut self, id: ChannelId) -> &mut Channel {
        self.channels.get_mut(&id).expect("the channel is open")
    }
}
