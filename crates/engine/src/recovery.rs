//! The engine's durable state as a list of facts, and starting again from one.

use std::sync::Arc;

use plaitmq_store::{Disk, Error, JournalWriter, Limits, PagedMap, Recovery, Result, Store, TailEntry, Tier};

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
        let (mut engine, recovery) = Self::replay(disk, limits, now, Err)?;
        let writer = recovery.finish(&mut engine.store)?;
        engine.retention = retention;
        engine.ensure_host(DEFAULT_HOST);
        Ok((engine, writer))
    }

    /// Rebuilds the state without writing anything.
    pub(crate) fn replay(
        disk: Arc<dyn Disk>,
        limits: Limits,
        now: Now,
        mut on_damage: impl FnMut(Error) -> Result<()>,
    ) -> Result<(Self, Recovery)> {
        let (store, mut recovery) = Recovery::begin(disk, limits)?;
        let mut engine = Self::empty(store, now);
        if !recovery.state().is_empty() {
            let facts: Vec<Fact<'_>> =
                postcard::from_bytes(recovery.state()).expect("a checkpoint holds facts");
            facts.into_iter().for_each(|fact| engine.apply(fact));
        }
        while let Some(entry) = recovery.next(&mut engine.store)? {
            match entry {
                TailEntry::Record(location, record) => engine.apply_record(record.decode(), location),
                TailEntry::Damage(error) => on_damage(error)?,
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
                let queue = self.queues.get_mut(&queue).expect("its definition comes first");
                queue.ready[Tier::Durable] = PagedMap::restore(ready);
                for (rank, entry) in held {
                    queue.ready[Tier::Durable].insert(&mut self.store, rank, entry);
                }
                queue.bytes[Tier::Durable as usize] = bytes;
                queue.exposure.journalled_below = exposed_below;
            }
            Fact::ParkedContents { host, queue, messages } => {
                self.parked.entry((host, queue)).or_default()[Tier::Durable] = PagedMap::restore(messages);
            }
            Fact::PartitionContents { partition, entries, offsets, bytes } => {
                let state = partition_mut(&mut self.streams, partition).expect("its definition comes first");
                (state.entries, state.offsets, state.bytes) = (PagedMap::restore(entries), offsets, bytes);
            }
            Fact::References { shared, discarded } => {
                self.references.shared[Tier::Durable] = PagedMap::restore(shared);
                self.references.discarded = discarded.into_iter().map(PagedMap::restore).collect();
            }
            other => unreachable!("{other:?} is a journal fact"),
        }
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
            upkeep: Default::default(),
            turn: Default::default(),
        }
    }
}
