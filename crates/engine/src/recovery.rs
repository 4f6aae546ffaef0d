//! The engine's durable state as a list of facts, and starting again from one.

use std::sync::Arc;

use plaitmq_message::PropertyReader;
use plaitmq_store::{
    Disk, JournalWriter, Key, Limits, PagedMap, Recovery, Result, SavedMap, Store, TailEntry, Tier, Value,
};
use serde::{Deserialize, Serialize};

use crate::audit::{Damage, Index};
use crate::dead_letter::Lot;
use crate::fact::Fact;
use crate::messages::{Entry, Rank, Sizes};
use crate::stream::partition_mut;
use crate::{DEFAULT_HOST, Engine, Now, Retention};

#[derive(Clone)]
pub struct Config {
    pub retention: Retention,
    /// Virtual hosts to create, beside the default one.
    pub hosts: Vec<String>,
    pub read_properties: PropertyReader,
}

/// The durable part of a queue's messages.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedQueue {
    ready: SavedMap,
    blocked: SavedMap,
    chains: SavedMap,
    held: Vec<(Rank, Entry)>,
    sizes: Sizes,
    exposed_below: u64,
}

impl Engine {
    /// Opens a data directory, or starts one. `salt` is a random number.
    pub fn open(
        disk: Arc<dyn Disk>,
        limits: Limits,
        config: &Config,
        now: Now,
        salt: u32,
    ) -> Result<(Self, JournalWriter)> {
        Recovery::create_if_new(&disk, salt)?;
        let (mut engine, recovery) = Self::replay(disk, limits, now, None)?;
        let writer = recovery.finish(&mut engine.store)?;
        (engine.retention, engine.read_properties) = (config.retention, config.read_properties);
        for name in [DEFAULT_HOST].into_iter().chain(config.hosts.iter().map(String::as_str)) {
            engine.ensure_host(name);
        }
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
            engine.shed_pages_if_due();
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
            let messages = &mut queue.messages;
            let saved = SavedQueue {
                ready: messages.ready[Tier::Durable].save(store),
                blocked: messages.units.blocked.save(store),
                chains: messages.units.chains.save(store),
                held: messages.held_durably().collect(),
                sizes: messages.sizes[Tier::Durable as usize],
                exposed_below: queue.exposure.journalled_below,
            };
            facts.push(Fact::QueueContents(id, Box::new(saved)));
        }
        for (name, lot) in self.lots.iter_mut().filter(|(_, lot)| !lot.messages[Tier::Durable].is_empty()) {
            let messages = lot.messages[Tier::Durable].save(store);
            facts.push(Fact::LotContents { lot: name.clone(), messages, untried_from: lot.untried_from });
        }
        facts.push(Fact::References {
            shared: self.references.shared[Tier::Durable].save(store),
            discarded_entries: save_durable(&mut self.references.entries, store),
            discarded_chains: save_durable(&mut self.references.chains, store),
        });
        facts
    }

    /// Applies a fact that only a checkpoint holds.
    pub(crate) fn restore(&mut self, fact: Fact<'_>) {
        match fact {
            Fact::Counters { last_id, last_position } => {
                (self.last_id, self.last_position) = (last_id, last_position)
            }
            Fact::QueueContents(id, saved) => {
                let index = Some(Index::Queue(id));
                let (ready, blocked) =
                    (self.restore_map(saved.ready, index), self.restore_map(saved.blocked, index));
                let chains = self.restore_map(saved.chains, None);
                let queue = self.queues.get_mut(&id).expect("its definition comes first");
                let messages = &mut queue.messages;
                (messages.ready[Tier::Durable], messages.units.blocked, messages.units.chains) =
                    (ready, blocked, chains);
                messages.sizes[Tier::Durable as usize] = saved.sizes;
                saved
                    .held
                    .into_iter()
                    .for_each(|(rank, entry)| messages.restore(&mut self.store, rank, entry));
                queue.exposure.journalled_below = saved.exposed_below;
                self.mark_dirty(id);
            }
            Fact::LotContents { lot: name, messages, untried_from } => {
                let queue = name
                    .queue
                    .as_ref()
                    .map_or(self.hosts[&name.host].delay_queue, |queue| self.find_queue(name.host, queue));
                let mut lot = Lot { untried_from, ..Lot::default() };
                lot.messages[Tier::Durable] = self.restore_map(messages, queue.map(Index::Queue));
                self.lots.insert(name.clone(), lot);
                self.untried_lots.insert(name);
            }
            Fact::PartitionContents { partition, entries, offsets, bytes } => {
                let entries = self.restore_map(entries, Some(Index::Partition(partition)));
                let state = partition_mut(&mut self.streams, partition).expect("its definition comes first");
                (state.entries, state.offsets, state.bytes) = (entries, offsets, bytes);
            }
            Fact::References { shared, discarded_entries, discarded_chains } => {
                self.references.shared[Tier::Durable] = self.restore_map(shared, None);
                self.references.entries =
                    discarded_entries.into_iter().map(|map| self.restore_map(map, None)).collect();
                self.references.chains =
                    discarded_chains.into_iter().map(|map| self.restore_map(map, None)).collect();
            }
            other => unreachable!("{other:?} is a journal fact"),
        }
    }

    fn restore_map<K: Key, V: Value>(&mut self, saved: SavedMap, index: Option<Index>) -> PagedMap<K, V> {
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
            read_properties: |_, _| {},
            hosts: Default::default(),
            queues: Default::default(),
            exchanges: Default::default(),
            streams: Default::default(),
            bindings: Default::default(),
            lots: Default::default(),
            untried_lots: Default::default(),
            timers: Default::default(),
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

fn save_durable<K: Key, V: Value>(maps: &mut [PagedMap<K, V>], store: &mut Store) -> Vec<SavedMap> {
    maps.iter_mut().filter(|map| map.tier() == Tier::Durable).map(|map| map.save(store)).collect()
}
