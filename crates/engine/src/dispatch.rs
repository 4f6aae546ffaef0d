//! Handing ready messages to consumers, at the end of each turn.

use std::mem;

use plaitmq_store::Tier;

use crate::client::Unsettled;
use crate::definition::Destination;
use crate::fact::{Fact, Target};
use crate::queue::Rank;
use crate::{ChannelId, ClientId, ConsumerId, Delivery, Engine, Event, Partition, QueueId};

/// What a delivery is taken to add to its record on the wire.
const DELIVERY_OVERHEAD_BYTES: i64 = 64;
/// How far the exposure mark may run ahead of deliveries, to save journalling it for each.
const EXPOSURE_LEAD_MAX: u64 = 1 << 16;

/// What a turn has left to do, and lists that it reuses.
#[derive(Default)]
pub(crate) struct Turn {
    pub dirty_queues: Vec<QueueId>,
    pub grown_partitions: Vec<Partition>,
    pub woken: Vec<ClientId>,
    pub has_published: bool,
    pub has_outrun_consumers: bool,
    pub destinations: Vec<Destination>,
    pub targets: [Vec<Target>; 2],
    pub settling: [Vec<(QueueId, Rank)>; 2],
}

impl Engine {
    /// Returns the clients that have events now and had none before.
    pub fn end_turn(&mut self) -> impl Iterator<Item = ClientId> {
        let mut dirty = mem::take(&mut self.turn.dirty_queues);
        dirty.drain(..).for_each(|queue| self.dispatch(queue));
        self.turn.dirty_queues = dirty;
        while let Some(partition) = self.turn.grown_partitions.pop() {
            self.answer_waiting_reads(partition, u64::MAX);
        }
        if self.store.should_shed_pages() {
            self.shed_pages();
        }
        (self.turn.has_published, self.turn.has_outrun_consumers) = (false, false);
        self.turn.woken.drain(..)
    }

    /// Delivers the first ready message as an event, and says whether there was one.
    pub fn get(&mut self, channel: ChannelId, queue: QueueId, is_auto_ack: bool) -> bool {
        let has_ready = self.queues[&queue].ready.len() > 0;
        if has_ready {
            self.deliver(queue, channel, None, is_auto_ack);
        }
        has_ready
    }

    /// Gives a consumer its turn again, if it can take a message.
    #[inline]
    pub(crate) fn offer(&mut self, id: ConsumerId) {
        let consumer = self.consumers.get_mut(&id).expect("the consumer exists");
        if !consumer.is_listed && consumer.has_credit() {
            consumer.is_listed = true;
            let queue = consumer.queue;
            self.queues.get_mut(&queue).expect("a consumer's queue exists").available.push_back(id);
            self.mark_dirty(queue);
        }
    }

    #[inline]
    pub(crate) fn mark_dirty(&mut self, id: QueueId) {
        if self.queues.get_mut(&id).is_some_and(|queue| !mem::replace(&mut queue.is_dirty, true)) {
            self.turn.dirty_queues.push(id);
        }
    }

    fn dispatch(&mut self, id: QueueId) {
        while let Some(queue) = self.queues.get_mut(&id) {
            queue.is_dirty = false;
            if queue.ready.len() == 0 {
                return;
            }
            let Some(consumer_id) = queue.available.pop_front() else { return };
            let consumer = self.consumers.get_mut(&consumer_id).expect("an available consumer exists");
            let client = self.clients.get_mut(&consumer.client).expect("its client is connected");
            if !consumer.has_credit() {
                consumer.is_listed = false;
            } else if client.room_bytes <= 0 {
                client.starved.push(consumer_id);
            } else {
                queue.available.push_back(consumer_id);
                let (channel, is_auto_ack) = (consumer.channel, consumer.options.is_auto_ack);
                consumer.unsettled += u32::from(!is_auto_ack);
                self.deliver(id, channel, Some(consumer_id), is_auto_ack);
            }
        }
    }

    #[inline]
    fn deliver(&mut self, id: QueueId, channel: ChannelId, consumer: Option<ConsumerId>, is_auto_ack: bool) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let (rank, entry) = queue.ready.pop_first(&mut self.store).expect("a message is ready");
        queue.held.insert(rank, entry);
        queue.last_delivery_ms = Some(self.now.steady_ms);
        let is_redelivery = entry.failures > 0 || rank.position() < queue.exposure.suspect_below;
        let mut commit_point = entry.location.commit_point();
        if entry.location.tier() == Tier::Durable {
            commit_point = commit_point.max(self.expose(id, rank.position()));
            self.store.await_commit(commit_point);
        }

        let channel = self.channels.get_mut(&channel).expect("the channel is open");
        channel.last_tag += 1;
        let (tag, client) = (channel.last_tag, channel.client);
        if !is_auto_ack {
            channel.unsettled.insert(tag, Unsettled { queue: id, rank, consumer });
        }
        self.client_mut(client).room_bytes -= entry.location.bytes() as i64 + DELIVERY_OVERHEAD_BYTES;
        let (record, failures) = (self.store.record(entry.location), entry.failures);
        let delivery = Delivery {
            consumer,
            tag,
            is_redelivery,
            failures,
            delivered_ms: self.now.wall_ms,
            is_auto_ack,
            queue: id,
            rank,
            record,
            commit_point,
        };
        self.send_event(client, Event::Delivery(delivery));
    }

    /// Moves the exposure mark past a position. The longer a queue has been delivering, the
    /// further ahead the mark goes.
    #[inline]
    fn expose(&mut self, id: QueueId, position: u64) -> plaitmq_store::CommitPoint {
        let exposure = &mut self.queues.get_mut(&id).expect("the queue exists").exposure;
        let run = exposure.run.get_or_insert(position..exposure.journalled_below);
        run.end = run.end.max(position + 1);
        if position < exposure.journalled_below {
            return exposure.commit_point;
        }
        let below = position + 1 + position.saturating_sub(run.start).min(EXPOSURE_LEAD_MAX);
        self.enact(Tier::Durable, Fact::Exposed { queue: id, below });
        let commit_point = self.store.commit_point();
        self.queues.get_mut(&id).expect("the queue exists").exposure.commit_point = commit_point;
        commit_point
    }

    /// Takes the mark back to the last delivery, so that a crash flags no later message.
    pub(crate) fn end_exposure(&mut self, id: QueueId) {
        let exposure = &mut self.queues.get_mut(&id).expect("the queue exists").exposure;
        if let Some(run) = exposure.run.take().filter(|run| run.end < exposure.journalled_below) {
            self.enact(Tier::Durable, Fact::Exposed { queue: id, below: run.end });
        }
    }
}
