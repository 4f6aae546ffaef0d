//! Queues: creating, purging and deleting them.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_store::{NEVER, Tier};

use crate::definition::Definition;
use crate::dispatch::Rota;
use crate::exposure::Exposure;
use crate::fact::Fact;
use crate::messages::{Messages, Rank};
use crate::{ConsumerId, DropReason, Engine, Event, HostId, QueueId, QueueSettings};

pub(crate) struct Queue {
    pub host: HostId,
    pub name: Arc<str>,
    pub settings: Arc<QueueSettings>,
    pub messages: Messages,
    pub exposure: Exposure,

    /// In the order of their coming.
    pub consumers: BTreeSet<ConsumerId>,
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
    pub fn new(host: HostId, name: Arc<str>, settings: Arc<QueueSettings>) -> Self {
        Self {
            host,
            name,
            messages: Messages::new(settings.tier()),
            settings,
            exposure: Exposure::default(),
            consumers: BTreeSet::new(),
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

    /// Whether it would be over a limit with so many more messages and body bytes.
    #[inline]
    pub fn overflows_with(&self, count: u64, body_bytes: u64) -> bool {
        self.settings.length_max.is_some_and(|max| self.messages.waiting() + count > max)
            || self
                .settings
                .body_bytes_max
                .is_some_and(|max| self.messages.waiting_body_bytes() + body_bytes > max)
    }
}

impl Engine {
    #[inline]
    pub fn find_queue(&self, host: HostId, name: &str) -> Option<QueueId> {
        self.hosts[&host].queues.get(name).copied()
    }

    /// The name must be free.
    pub fn create_queue(&mut self, host: HostId, name: &str, settings: QueueSettings) -> QueueId {
        assert!(self.find_queue(host, name).is_none(), "queue {name:?} exists");
        let id = QueueId(self.new_id());
        if let Some(owner) = settings.owner {
            self.client_mut(owner).owned_queues.insert(id);
        }
        self.enact(
            settings.tier(),
            Fact::Defined(Definition::Queue { id, host, name: name.into(), settings: settings.into() }),
        );
        id
    }

    /// Drops the messages that no consumer holds, and returns how many there were.
    pub fn purge_queue(&mut self, id: QueueId) -> u64 {
        let queue = &self.queues[&id];
        let (count, held) =
            (queue.messages.waiting(), queue.messages.held_durably().map(|(rank, _)| rank).collect());
        self.enact(queue.tier(), Fact::Purged { queue: id, held });
        self.count_drops(DropReason::Purged, count);
        count
    }

    /// Returns how many messages were waiting. Its consumers get [`Event::ConsumerCancelled`].
    pub fn delete_queue(&mut self, id: QueueId) -> u64 {
        self.unbind_queue(id);
        let queue = self.queue_mut(id);
        let (tier, owner, waiting, held) =
            (queue.tier(), queue.settings.owner, queue.messages.waiting(), queue.messages.held.len());
        for consumer in std::mem::take(&mut queue.consumers) {
            let client = self.forget_consumer(consumer).client;
            self.send_event(client, Event::ConsumerCancelled(consumer));
        }
        if let Some(owner) = owner {
            self.client_mut(owner).owned_queues.remove(&id);
        }
        self.enact(tier, Fact::QueueDeleted(id));
        self.count_drops(DropReason::QueueDeleted, waiting + held as u64);
        waiting
    }

    #[inline]
    pub(crate) fn queue_mut(&mut self, id: QueueId) -> &mut Queue {
        self.queues.get_mut(&id).expect("the queue exists")
    }

    pub(crate) fn apply_purged(&mut self, id: QueueId, held: &[Rank]) {
        if let Some(queue) = self.queues.get_mut(&id) {
            self.references.discard(queue.messages.purge(&mut self.store, held));
        }
    }

    pub(crate) fn apply_queue_deleted(&mut self, id: QueueId) {
        self.apply_purged(id, &[]);
        let Some(mut queue) = self.queues.remove(&id) else { return };
        self.host_mut(queue.host).queues.remove(&queue.name);
        self.timers.forget(id, &queue);
        for entry in std::mem::take(&mut queue.messages.held).into_values() {
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
        // The chains of what was held.
        self.references.discard(queue.messages.purge(&mut self.store, &[]));
    }
}
