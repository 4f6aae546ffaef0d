//! Queues: creating, purging and deleting them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_store::{NEVER, Tier};

use crate::definition::Definition;
use crate::durability::fact::Fact;
use crate::operator::bin::Heap;
use crate::queues::dispatch::Rota;
use crate::queues::entry::{Flags, Rank};
use crate::queues::exposure::Exposure;
use crate::queues::messages::Messages;
use crate::{
    BinId, ClientId, ConsumerId, DropReason, Engine, Event, HostId, Overflow, QueueId, QueueSettings, Site,
    SiteKind,
};

pub(crate) struct Queue {
    pub site: Site,
    /// As it was created, with the pauses that operators have set.
    pub declared: Arc<QueueSettings>,
    /// With the policies that cover it.
    pub settings: Arc<QueueSettings>,
    pub messages: Messages,
    pub exposure: Exposure,

    /// In the order of their coming.
    pub consumers: BTreeSet<ConsumerId>,
    /// Those that want all of its messages, by priority.
    pub claimants: BTreeSet<(Reverse<i32>, ConsumerId)>,
    pub rota: Rota,
    /// Whether the end of the turn will look at it.
    pub is_dirty: bool,
    /// Its places among the engine's timers.
    pub expiry_timer_ms: u64,
    pub unused_timer_ms: u64,

    pub last_delivery_ms: Option<u64>,
    /// Since the broker started.
    pub enqueued: u64,
    pub dequeued: u64,
}

impl Queue {
    pub fn new(site: Site, settings: Arc<QueueSettings>) -> Self {
        Self {
            site,
            messages: Messages::new(settings.tier()),
            declared: settings.clone(),
            settings,
            exposure: Exposure::default(),
            consumers: BTreeSet::new(),
            claimants: BTreeSet::new(),
            rota: Rota::default(),
            is_dirty: false,
            expiry_timer_ms: NEVER,
            unused_timer_ms: NEVER,
            last_delivery_ms: None,
            enqueued: 0,
            dequeued: 0,
        }
    }

    #[inline]
    pub fn tier(&self) -> Tier {
        self.settings.tier()
    }

    /// The one consumer that gets messages, if it is only one.
    #[inline]
    pub fn active(&self) -> Option<ConsumerId> {
        self.claimants.first().map(|(_, consumer)| *consumer)
    }

    #[inline]
    pub fn is_active(&self, consumer: ConsumerId) -> bool {
        self.claimants.is_empty() || self.active() == Some(consumer)
    }

    /// Whether it would be over a limit with so many more messages and body bytes.
    #[inline]
    pub fn overflows_with(&self, count: u64, body_bytes: u64) -> bool {
        self.settings.length_max.is_some_and(|max| self.messages.waiting() + count > max)
            || self
                .settings
                .body_bytes_max
                .is_some_and(|max| self.messages.waiting_body_bytes() + body_bytes > max)
    }

    pub fn refuses(&self, count: u64, body_bytes: u64) -> bool {
        self.settings.overflow != Overflow::DropLeastUrgent && self.overflows_with(count, body_bytes)
    }
}

impl Engine {
    #[inline]
    pub fn find_queue(&self, host: HostId, name: &str) -> Option<QueueId> {
        self.hosts[&host].queues.get(name).copied()
    }

    /// In no order.
    pub fn queue_names(&self, host: HostId) -> impl Iterator<Item = (&Arc<str>, QueueId)> {
        self.hosts[&host].queues.iter().map(|(name, id)| (name, *id))
    }

    /// The name must be free.
    pub fn create_queue(&mut self, host: HostId, name: &str, settings: QueueSettings) -> QueueId {
        assert!(self.find_queue(host, name).is_none(), "queue {name:?} exists");
        let (id, owner, name) = (QueueId(self.new_id()), settings.owner, Arc::<str>::from(name));
        let site = Site { host, kind: SiteKind::Queue, name: name.clone() };
        self.enact(settings.tier(), Fact::Defined(Definition::Queue { id, site, settings: settings.into() }));
        match owner {
            Some(owner) => _ = self.client_mut(owner).owned_queues.insert(id),
            None => {
                for client in self.queue_watchers.clone() {
                    self.send_event(client, Event::QueueCreated(name.clone()));
                }
            }
        }
        id
    }

    /// Creates it with [`QueueSettings::implicit`] if it is missing.
    pub fn ensure_queue(&mut self, host: HostId, name: &str) -> QueueId {
        self.find_queue(host, name)
            .unwrap_or_else(|| self.create_queue(host, name, QueueSettings::implicit()))
    }

    /// From now on the client gets [`Event::QueueCreated`] for each queue that has no owner.
    pub fn watch_queues(&mut self, client: ClientId) {
        self.queue_watchers.insert(client);
    }

    /// Drops the messages that no consumer holds, and returns how many were waiting.
    pub fn purge_queue(&mut self, id: QueueId) -> u64 {
        let waiting = self.queues[&id].messages.waiting();
        self.purge_into(id, None);
        waiting
    }

    /// Returns how many messages were waiting. Its consumers get [`Event::ConsumerCancelled`].
    pub fn delete_queue(&mut self, id: QueueId) -> u64 {
        self.unbind_queue(id);
        let waiting = self.purge_queue(id);
        let queue = self.queue_mut(id);
        let (tier, owner, held) = (queue.tier(), queue.settings.owner, queue.messages.held.len());
        for consumer in std::mem::take(&mut queue.consumers) {
            let client = self.forget_consumer(consumer).client;
            self.send_event(client, Event::ConsumerCancelled(consumer));
        }
        if let Some(owner) = owner {
            self.client_mut(owner).owned_queues.remove(&id);
        }
        self.enact(tier, Fact::QueueDeleted(id));
        self.count_drops(DropReason::Purged, held as u64);
        waiting
    }

    /// Without a bin, it cannot be undone. Returns how many messages went.
    pub(crate) fn purge_into(&mut self, id: QueueId, bin: Option<BinId>) -> u64 {
        let queue = &self.queues[&id];
        let (count, tier) = (queue.messages.unheld(), queue.tier());
        if count > 0 {
            let held = queue.messages.held_durably().map(|(rank, _)| rank).collect();
            let bin = bin.unwrap_or_else(|| BinId(self.new_id()));
            self.enact(tier, Fact::Purged { queue: id, held, bin });
            self.count_drops(DropReason::Purged, count);
        }
        count
    }

    #[inline]
    pub(crate) fn queue_mut(&mut self, id: QueueId) -> &mut Queue {
        self.queues.get_mut(&id).expect("the queue exists")
    }

    pub(crate) fn apply_purged(&mut self, id: QueueId, held: &[Rank], bin: BinId) {
        if let Some(queue) = self.queues.get_mut(&id) {
            let (site, messages) = (queue.site.clone(), queue.messages.purge(&mut self.store, held));
            self.bin_mut(bin).heaps.push(Heap::new(site, messages));
        }
    }

    /// It has just been purged, so it has only what consumers held.
    pub(crate) fn apply_queue_deleted(&mut self, id: QueueId) {
        let Some(mut queue) = self.queues.remove(&id) else { return };
        let host = self.hosts.get_mut(&queue.site.host).expect("a host stays");
        if queue.site.kind == SiteKind::Queue {
            host.queues.remove(&queue.site.name);
        }
        if let Some(topic) = queue.settings.topic.as_ref().and_then(|topic| host.topics.get_mut(topic)) {
            topic.dequeued += queue.dequeued;
        }
        let (enqueued, dequeued) = &mut self.upkeep.past_throughput;
        (*enqueued, *dequeued) = (*enqueued + queue.enqueued, *dequeued + queue.dequeued);
        self.timers.forget(id, &queue);
        self.unproductive_queues.remove(&id);
        if let Some(lot) = self.lots.get_mut(&queue.site) {
            lot.last_settings = Some(queue.settings.clone());
        }
        let (messages, store) = (&mut queue.messages, &mut self.store);
        for held in messages.held.values() {
            self.references.release(store, held.entry.location, held.entry.is(Flags::SHARED));
        }
        messages.maps().for_each(|map| _ = self.references.release_from(store, map, usize::MAX));
    }
}
