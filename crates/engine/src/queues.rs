//! Creating, purging and deleting queues.

use crate::definition::{Definition, Destination};
use crate::fact::Fact;
use crate::queue::Rank;
use crate::{DropReason, Engine, Event, HostId, QueueId, QueueSettings};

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
            Fact::Defined(Definition::Queue { id, host, name: name.into(), settings }),
        );
        id
    }

    /// Drops the ready messages, and returns how many there were.
    pub fn purge_queue(&mut self, id: QueueId) -> u64 {
        let queue = &self.queues[&id];
        let (count, held) = (queue.ready.len(), queue.held_durably().map(|(rank, _)| rank).collect());
        self.enact(queue.tier(), Fact::Purged { queue: id, held });
        self.count_drops(DropReason::Purged, count);
        count
    }

    /// Returns how many messages were ready. Its consumers get [`Event::ConsumerCancelled`].
    pub fn delete_queue(&mut self, id: QueueId) -> u64 {
        self.unbind_all(Destination::Queue(id));
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let (tier, owner, ready, held) =
            (queue.tier(), queue.settings.owner, queue.ready.len(), queue.held.len());
        for consumer in std::mem::take(&mut queue.consumers) {
            let client = self.forget_consumer(consumer).client;
            self.send_event(client, Event::ConsumerCancelled(consumer));
        }
        if let Some(owner) = owner {
            self.client_mut(owner).owned_queues.remove(&id);
        }
        self.enact(tier, Fact::QueueDeleted(id));
        self.count_drops(DropReason::QueueDeleted, ready + held as u64);
        ready
    }

    pub(crate) fn apply_purged(&mut self, id: QueueId, held: &[Rank]) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let store = &mut self.store;
        let is_ready = |rank: &&Rank| !queue.held.contains_key(rank);
        let spared: Vec<Rank> = held.iter().filter(is_ready).copied().collect();
        let spared: Vec<_> =
            spared.into_iter().filter_map(|rank| Some((rank, queue.remove(store, rank)?))).collect();
        self.references.discard(queue.take_ready());
        spared.into_iter().for_each(|(rank, entry)| queue.add(store, rank, entry));
    }

    pub(crate) fn apply_queue_deleted(&mut self, id: QueueId) {
        let Some(queue) = self.queues.remove(&id) else { return };
        self.host_mut(queue.host).queues.remove(&queue.name);
        self.references.discard(queue.ready);
        for entry in queue.held.into_values() {
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
    }
}
