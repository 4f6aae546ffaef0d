//! The engine's durable state as a list of facts, and starting again from one.

use std::sync::Arc;

use plaitmq_store::{
    Disk, Item, JournalWriter, Limits, PagedMap, Recovery, Result, SavedMap, Store, TailEntry, Tier,
};

use crate::audit::{Damage, Index};
use crate::fact::Fact;
use crate::stream::partition_mut;
use crate::{DEFAULT_HOST, Engine, Now, Retention};

impl Engine {
    /// Opens a data directory, or starts one. `salt` is a random number.
    pub fn open(
        disk: Arc<dyn Disk>,
        limits: Limits,
        retention: Retention,
        now: Now,
        salt: u32,
    ) -> Result<(Self, JournalWriter)> {
        Recovery::create_if_new(&disk, salt)?;
        let (mut engine, recovery) = Self::replay(disk, limits, now, None)?;
        let writer = recovery.finish(&mut engine.store)?;
        engine.retention = retention;
        engine.ensure_host(DEFAULT_HOST);
        Ok((engine, writer))
    }

    /// Rebuilds the state without writing anything. Given somewhere to note damage, it reads on.
    pub(crate) fn replay(
        disk: Arc<dyn Disk>,
        limits: Limits,
        now: Now,
        damage: Option<Damage>,
    ) -> Result<(Self, Recovery)> {
        let (store, mut recovery) = Recovery::begin(disk, limits)?;
        let mut engine = Self { damage, ..Self::empty(store, now) };
        if !recovery.state().is_empty() {
            let facts: Vec<Fact<'_>> =
                postcard::from_bytes(recovery.state()).expect("a checkpoint holds facts");
            facts.into_iter().for_each(|fact| engine.apply(fact));
        }
        while let Some(entry) = recovery.next(&mut engine.store)? {
            match entry {
                TailEntry::Record(location, record) => engine.apply_record(record.decode(), location),
                TailEntry::Damage(error) | TailEntry::Gap(error) if engine.damage.is_none() => {
                    return Err(error);
                }
                TailEntry::Damage(error) => engine.damage.get_or_insert_default().files.push(error),
                TailEntry::Gap(error) => engine.damage.get_or_insert_default().gaps.push(error),
            }
            if engine.store.should_shed_pages() {
                engine.shed_pages();
            }
        }
        for queue in engine.queues.values_mut() {
            let exposure = &mut queue.exposure;
            exposure.suspect_below = exposure.journalled_below.min(engine.last_position + 1);
            exposure.journalled_below = exposure.suspect_below;
            (queue.enqueued, queue.dequeued) = (0, 0);
        }
        Ok((engine, recovery))
    }

    /// Saves the pages that changed. The facts only name each map's root, so a backlog adds
    /// nothing to them.
    pub(crate) fn snapshot(&mut self) -> Vec<Fact<'static>> {
        let mut facts = vec![Fact::Counters { last_id: self.last_id, last_position: self.last_position }];
        facts.extend(self.definitions().map(Fact::Defined));
        for partition in self.all_partitions() {
            facts.extend(self.cursor_facts(partition));
            let state = partition_mut(&mut self.streams, partition).expect("just listed");
            let entries = state.entries.save(&mut self.store);
            facts.push(Fact::PartitionContents {
                partition,
                entries,
                offsets: state.offsets.clone(),
                bytes: state.bytes,
            });
        }
        let store = &mut self.store;
        for (&id, queue) in self.queues.iter_mut().filter(|(_, queue)| queue.tier() == Tier::Durable) {
            facts.push(Fact::QueueContents {
                queue: id,
                ready: queue.ready[Tier::Durable].save(store),
                held: queue.held_durably().collect(),
                bytes: queue.bytes[Tier::Durable as usize],
                exposed_below: queue.exposure.journalled_below,
            });
        }
        for ((host, queue), parked) in
            self.parked.iter_mut().filter(|(_, parked)| !parked[Tier::Durable].is_empty())
        {
            facts.push(Fact::ParkedContents {
                host: *host,
                queue: queue.clone(),
                messages: parked[Tier::Durable].save(store),
            });
        }
        let discarded = self.references.discarded.iter_mut().filter(|map| map.tier() == Tier::Durable);
        let discarded = discarded.map(|map| map.save(store)).collect();
        facts.push(Fact::References { shared: self.references.shared[Tier::Durable].save(store), discarded });
        facts
    }

    /// Applies a fact that only a checkpoint holds.
    pub(crate) fn restore(&mut self, fact: Fact<'_>) {
        match fact {
            Fact::Counters { last_id, last_position } => {
                (self.last_id, self.last_position) = (last_id, last_position)
            }
            Fact::QueueContents { queue, ready, held, bytes, exposed_below } => {
                let ready = self.restore_map(ready, Some(Index::Queue(queue)));
                let queue = self.queues.get_mut(&queue).expect("its definition comes first");
                queue.ready[Tier::Durable] = ready;
                for (rank, entry) in held {
                    queue.ready[Tier::Durable].insert(&mut self.store, rank, entry);
                }
                queue.bytes[Tier::Durable as usize] = bytes;
                queue.exposure.journalled_below = exposed_below;
            }
            Fact::ParkedContents { host, queue, messages } => {
                let messages = self.restore_map(messages, self.find_queue(host, &queue).map(Index::Queue));
                self.parked.entry((host, queue)).or_default()[Tier::Durable] = messages;
            }
            Fact::PartitionContents { partition, entries, offsets, bytes } => {
                let entries = self.restore_map(entries, Some(Index::Partition(partition)));
                let state = partition_mut(&mut self.streams, partition).expect("its definition comes first");
                (state.entries, state.offsets, state.bytes) = (entries, offsets, bytes);
            }
            Fact::References { shared, discarded } => {
                self.references.shared[Tier::Durable] = self.restore_map(shared, None);
                self.references.discarded =
                    discarded.into_iter().map(|map| self.restore_map(map, None)).collect();
            }
            other => unreachable!("{other:?} is a journal fact"),
        }
    }

    fn restore_map<K: Item + Ord, V: Item>(
        &mut self,
        saved: SavedMap,
        index: Option<Index>,
    ) -> PagedMap<K, V> {
        let mut map = PagedMap::restore(saved);
        if let Some(damage) = &mut self.damage {
            for error in map.prune(&mut self.store) {
                damage.files.push(error);
                damage.indexes.extend(index);
            }
        }
        map
    }

    fn empty(store: Store, now: Now) -> Self {
        Self {
            store,
            now,
            retention: Retention::default(),
            hosts: Default::default(),
            queues: Default::default(),
            exchanges: Default::default(),
            streams: Default::default(),
            bindings: Default::default(),
            parked: Default::default(),
            references: Default::default(),
            clients: Default::default(),
            channels: Default::default(),
            consumers: Default::default(),
            last_id: 0,
            last_position: 0,
            drops: Default::default(),
            damage: None,
            upkeep: Default::default(),
            turn: Default::default(),
        }
    }
}
