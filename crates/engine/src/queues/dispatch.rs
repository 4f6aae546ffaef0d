//! Handing ready messages to consumers, at the end of each turn.

use std::collections::{BTreeSet, VecDeque};
use std::mem;

use plaitmq_message::Cause;
use plaitmq_store::Tier;

use crate::client::Unsettled;
use crate::durability::fact::Target;
use crate::queues::entry::{Entry, Flags, Rank};
use crate::queues::messages::Held;
use crate::routing::route::Route;
use crate::{ChannelId, ClientId, ConsumerId, Delivery, Engine, Event, Overflow, Partition, QueueId, Site};

/// What a delivery is taken to add to its record on the wire.
const DELIVERY_OVERHEAD_BYTES: i64 = 64;
/// How many messages a turn expires for a queue, and how many dead letters it routes. What is
/// left goes to [`Engine::sweep`].
const EXPIRIES_MAX: usize = 64;
const MOVES_MAX: usize = 8192;
/// Queues take turns in runs of this many deliveries. Those that share a connection so share its
/// room, and old messages that were stored side by side are read together.
const RUN_DELIVERIES: usize = 16;

/// What a turn has left to do, and lists that it reuses.
#[derive(Default)]
pub(crate) struct Turn {
    pub dirty_queues: VecDeque<QueueId>,
    pub grown_lots: BTreeSet<Site>,
    pub grown_partitions: Vec<Partition>,
    pub woken: Vec<ClientId>,
    pub has_published: bool,
    pub has_outrun_consumers: bool,
    /// The queue that last refused a message.
    pub refuser: Option<QueueId>,
    pub route: Option<Box<Route>>,
    pub targets: Vec<Target>,
    pub settling: [Vec<(QueueId, Rank)>; 2],
}

/// A queue's consumers that may have room: highest priority first, and in turn within each.
#[derive(Default)]
pub(crate) struct Rota(Vec<(i32, VecDeque<ConsumerId>)>);

impl Rota {
    #[inline]
    fn push(&mut self, priority: i32, consumer: ConsumerId) {
        match self.0.binary_search_by(|(other, _)| priority.cmp(other)) {
            Ok(index) => self.0[index].1.push_back(consumer),
            Err(index) => self.0.insert(index, (priority, [consumer].into())),
        }
    }

    /// The line whose first consumer is next.
    #[inline]
    fn line(&mut self) -> Option<&mut VecDeque<ConsumerId>> {
        self.0.iter_mut().map(|(_, line)| line).find(|line| !line.is_empty())
    }

    /// Those that are gone are skipped when their turn comes. Only once they are half are they looked for.
    pub fn prune(&mut self, consumers: &BTreeSet<ConsumerId>) {
        if self.0.iter().map(|(_, line)| line.len().max(1)).sum::<usize>() > 2 * consumers.len() {
            self.0.retain_mut(|(_, line)| {
                line.retain(|consumer| consumers.contains(consumer));
                !line.is_empty()
            });
        }
    }
}

impl Engine {
    /// Returns the clients that have events now and had none before.
    pub fn end_turn(&mut self) -> impl Iterator<Item = ClientId> {
        if self.upkeep.is_following {
            self.forget_unfinished_work();
        }
        let mut moves = MOVES_MAX;
        while self.has_unfinished_work() {
            while let Some(id) = self.turn.dirty_queues.pop_front() {
                let Some(queue) = self.queues.get_mut(&id) else { continue };
                queue.is_dirty = false;
                if self.dispatch(id, RUN_DELIVERIES) {
                    self.mark_dirty(id);
                } else {
                    self.enforce_limits(id);
                }
            }
            self.route_parked(moves);
            moves /= 2;
        }
        while let Some(partition) = self.turn.grown_partitions.pop() {
            self.answer_waiting_reads(partition, u64::MAX);
        }
        self.shed_pages_if_due();
        (self.turn.has_published, self.turn.has_outrun_consumers) = (false, false);
        self.turn.woken.drain(..)
    }

    /// Whether the end of the turn may yet deliver, expire or drop something.
    pub fn has_unfinished_work(&self) -> bool {
        !(self.turn.dirty_queues.is_empty() && self.turn.grown_lots.is_empty())
    }

    /// Delivers the first ready message as an event, and says whether there was one.
    pub fn get(&mut self, channel: ChannelId, queue: QueueId, is_auto_ack: bool) -> bool {
        self.mark_used(queue);
        while let state = self.queues.get_mut(&queue).expect("the queue exists")
            && state.settings.pauses.consumption.is_none()
            && let Some((rank, entry)) = state.messages.take_first(&mut self.store, channel)
        {
            if self.deliver(queue, rank, entry, channel, None, is_auto_ack) {
                return true;
            }
        }
        false
    }

    /// Gives a consumer its turn again, if it can take a message.
    #[inline]
    pub(crate) fn offer(&mut self, id: ConsumerId) {
        let consumer = self.consumers.get_mut(&id).expect("the consumer exists");
        let queue = self.queues.get_mut(&consumer.queue).expect("a consumer's queue exists");
        if queue.is_active(id) && !consumer.is_listed && consumer.has_credit() {
            consumer.is_listed = true;
            queue.rota.push(consumer.options.priority, id);
            let queue = consumer.queue;
            self.mark_dirty(queue);
        }
    }

    /// Offers consumers that were passed over for a reason that no longer holds.
    pub(crate) fn offer_again(&mut self, starved: Vec<ConsumerId>) {
        for id in starved {
            if let Some(consumer) = self.consumers.get_mut(&id) {
                consumer.is_listed = false;
                self.offer(id);
            }
        }
    }

    #[inline]
    pub(crate) fn mark_dirty(&mut self, id: QueueId) {
        if self.queues.get_mut(&id).is_some_and(|queue| !mem::replace(&mut queue.is_dirty, true)) {
            self.turn.dirty_queues.push_back(id);
        }
    }

    /// Call it after dispatching: only what no consumer can take may expire or be too much.
    pub(crate) fn enforce_limits(&mut self, id: QueueId) {
        self.expire(id, EXPIRIES_MAX);
        loop {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            if queue.settings.overflow != Overflow::DropLeastUrgent || !queue.overflows_with(0, 0) {
                return;
            }
            let (rank, entry) =
                queue.messages.least_urgent(&mut self.store).expect("an overfull queue has a message");
            self.kill(id, rank, &entry, Cause::LengthLimit, &[]);
        }
    }

    /// Says whether it stopped at the limit.
    pub(crate) fn dispatch(&mut self, id: QueueId, mut limit: usize) -> bool {
        // Those with room, while all that is left is for others.
        let (mut passed_over, mut misses) = (Vec::new(), 0);
        while limit > 0 {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            let is_flowing = queue.messages.has_any_to_take() && queue.settings.pauses.consumption.is_none();
            let Some(consumer_id) = queue.rota.line().filter(|_| is_flowing).and_then(VecDeque::pop_front)
            else {
                break;
            };
            let Some(consumer) = self.consumers.get_mut(&consumer_id) else { continue };
            let client = self.clients.get_mut(&consumer.client).expect("its client is connected");
            let (channel_id, is_auto_ack, priority) =
                (consumer.channel, consumer.options.is_auto_ack, consumer.options.priority);
            let channel = if is_auto_ack { None } else { self.channels.get_mut(&channel_id) };
            if !consumer.has_credit() || !queue.is_active(consumer_id) {
                consumer.is_listed = false;
                continue;
            } else if let Some(channel) = channel.filter(|channel| !channel.has_credit()) {
                channel.starved.push(consumer_id);
                continue;
            } else if client.room_bytes <= 0 {
                client.starved.push(consumer_id);
                continue;
            }
            let taken = match consumer.options.selector.clone() {
                None if queue.messages.has_one_for(channel_id) => {
                    queue.messages.take_first(&mut self.store, channel_id)
                }
                None => None,
                Some(selector) => self.select(id, channel_id, &selector).and_then(|rank| {
                    Some((rank, self.queues.get_mut(&id)?.messages.take_unheld(&mut self.store, rank)?))
                }),
            };
            let Some((rank, entry)) = taken else {
                passed_over.push((priority, consumer_id));
                continue;
            };
            self.queue_mut(id).rota.push(priority, consumer_id);
            if self.deliver(id, rank, entry, channel_id, Some(consumer_id), is_auto_ack) {
                limit -= 1;
            } else if misses < EXPIRIES_MAX {
                misses += 1;
            } else {
                self.upkeep.postponed.insert(id);
                break;
            }
        }
        passed_over
            .into_iter()
            .for_each(|(priority, consumer)| self.queue_mut(id).rota.push(priority, consumer));
        limit == 0
    }

    /// Hands over a message that has been taken, unless it has expired or must go out alone.
    #[inline(always)]
    fn deliver(
        &mut self,
        id: QueueId,
        rank: Rank,
        entry: Entry,
        channel_id: ChannelId,
        consumer_id: Option<ConsumerId>,
        is_auto_ack: bool,
    ) -> bool {
        // A time to live of zero still reaches a consumer that is ready for it.
        let wall_ms = self.now.wall_ms + u64::from(consumer_id.is_none());
        let has_expired = entry.expires_ms.is_some_and(|ms| ms.get() < wall_ms);
        let consumer =
            consumer_id.filter(|_| !is_auto_ack && !has_expired).and_then(|id| self.consumers.get_mut(&id));
        let mut must_wait = false;
        if let Some(consumer) = consumer {
            consumer.is_isolating = entry.is_suspect();
            must_wait = consumer.is_isolating && consumer.unsettled > 0;
            consumer.unsettled += u32::from(!must_wait);
        }
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let held = Held { entry, channel: channel_id, since_ms: self.now.wall_ms };
        let may_stick = consumer_id.is_some() && !has_expired && !must_wait;
        let starts_group = queue.messages.hold(&mut self.store, rank, held, may_stick);
        if has_expired {
            self.kill(id, rank, &entry, Cause::Expired, &[]);
            return false;
        } else if must_wait {
            self.requeue(id, rank);
            return false;
        }

        queue.last_delivery_ms = Some(self.now.steady_ms);
        let is_policed =
            entry.failures > 0 && (queue.settings.failures_max.is_some() || queue.settings.backoff.is_some());
        let is_redelivery = entry.failures > 0 || rank.position() < queue.exposure.suspect_below;
        let mut commit_point = entry.location.commit_point();
        if entry.tier() == Tier::Durable {
            commit_point = commit_point.max(self.expose(id, rank.position()));
            if entry.unit.is_some() && !entry.is(Flags::GROUPED) {
                // Were the one before it to come back after a crash, the unit would be out of order.
                commit_point = self.store.commit_point();
            }
            self.store.await_commit(commit_point);
        }

        let channel = self.channel_mut(channel_id);
        channel.last_tag += 1;
        let (tag, client) = (channel.last_tag, channel.client);
        if !is_auto_ack {
            let is_charged = consumer_id.is_some();
            channel.unsettled.insert(tag, Unsettled { queue: id, rank, consumer: consumer_id, is_charged });
            channel.charged += u32::from(is_charged);
        }
        self.client_mut(client).room_bytes -= entry.location.bytes() as i64 + DELIVERY_OVERHEAD_BYTES;
        let delivery = Delivery {
            consumer: consumer_id,
            tag,
            is_redelivery,
            starts_group,
            failures: entry.failures.into(),
            is_policed,
            delivered_ms: self.now.wall_ms,
            expires_ms: entry.expires_ms,
            is_auto_ack,
            channel: channel_id,
            queue: id,
            rank,
            record: self.store.record(entry.location),
            commit_point,
            obstacle: Default::default(),
        };
        self.send_event(client, Event::Delivery(delivery));
        true
    }
}
