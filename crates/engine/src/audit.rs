//! Reading everything in a data directory, to find what is damaged.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_store::{Disk, Error, Item, Limits, Location, PagedMap, Result, Store, Tier};

use crate::{Engine, Now, Partition, QueueId};

/// Records are read this many bytes at a time, so that neighbours share a read.
const READ_BYTES: u64 = 1 << 20;

/// What a replay that reads on has passed over.
#[derive(Default)]
pub(crate) struct Damage {
    pub files: Vec<Error>,
    pub gaps: Vec<Error>,
    /// Those that lost a page.
    pub indexes: BTreeSet<Index>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Index {
    Queue(QueueId),
    Partition(Partition),
}

/// A stopped broker's data, read in full.
pub struct Audit {
    pub holdings: Vec<Holding>,
    /// Damage to anything but a message's own record.
    pub damage: Vec<Error>,
    /// Holes in the journal since the last checkpoint. Nothing tells what they held.
    pub gaps: Vec<Error>,
    pub losses: Vec<Loss>,
    pub(crate) engine: Engine,
    pub(crate) damaged_indexes: BTreeSet<Index>,
}

/// What one queue or partition holds.
#[derive(Default)]
pub struct Holding {
    pub name: String,
    pub messages: u64,
    /// `None` for a partition.
    pub parked: Option<u64>,
    /// Its counts are then too low, though a repair finds the messages again.
    pub is_index_damaged: bool,
}

/// A message whose record is unreadable.
pub struct Loss {
    /// An index into the holdings.
    pub holding: usize,
    /// Its offset in a partition, or how many messages are ahead of it in a queue.
    pub place: u64,
    pub error: Error,
}

impl Audit {
    /// Writes nothing.
    pub fn run(disk: Arc<dyn Disk>, limits: Limits) -> Result<Self> {
        let (mut engine, _) = Engine::replay(disk, limits, Now::default(), Some(Damage::default()))?;
        let Damage { files: mut damage, gaps, indexes } = engine.damage.take().expect("just given");
        damage.extend(engine.store.check_bookkeeping());
        let (mut holdings, mut losses) = (Vec::new(), Vec::new());

        let Engine { store, hosts, queues, parked, .. } = &mut engine;
        let mut names: BTreeSet<_> = parked.keys().cloned().collect();
        names.extend(queues.values().map(|queue| (queue.host, queue.name.clone())));
        for key @ (host, name) in &names {
            let id = hosts[host].queues.get(name);
            let mut reader = Reader {
                holding: holdings.len(),
                losses: &mut losses,
                pending: Vec::new(),
                pending_bytes: 0,
            };
            let messages = id.map_or(0, |id| {
                reader
                    .read(store, &queues[id].ready[Tier::Durable], |ahead, _, entry| (ahead, entry.location))
            });
            let parked = parked.get(key).map_or(0, |parked| {
                reader.read(store, &parked[Tier::Durable], |ahead, _, parked| {
                    (messages + ahead, parked.entry.location)
                })
            });
            let is_index_damaged = id.is_some_and(|id| indexes.contains(&Index::Queue(*id)));
            let name = format!("queue {name:?}{}", hosts[host].qualifier());
            holdings.push(Holding { name, messages, parked: Some(parked), is_index_damaged });
        }
        for partition in engine.all_partitions() {
            let stream = &engine.streams[&partition.stream];
            let mut reader = Reader {
                holding: holdings.len(),
                losses: &mut losses,
                pending: Vec::new(),
                pending_bytes: 0,
            };
            let entries = &stream.partitions[partition.index as usize].entries;
            holdings.push(Holding {
                name: format!(
                    "stream {:?}{} partition {}",
                    stream.name,
                    engine.hosts[&stream.host].qualifier(),
                    partition.index
                ),
                messages: reader
                    .read(&mut engine.store, entries, |_, offset, entry| (offset, entry.location)),
                parked: None,
                is_index_damaged: indexes.contains(&Index::Partition(partition)),
            });
        }
        Ok(Self { holdings, damage, gaps, losses, engine, damaged_indexes: indexes })
    }

    pub fn is_clean(&self) -> bool {
        self.damage.is_empty() && self.gaps.is_empty() && self.losses.is_empty()
    }
}

struct Reader<'a> {
    holding: usize,
    losses: &'a mut Vec<Loss>,
    pending: Vec<(u64, Location)>,
    pending_bytes: u64,
}

impl Reader<'_> {
    /// Reads each entry's record, and returns their number.
    fn read<K: Item + Ord, V: Item>(
        &mut self,
        store: &mut Store,
        map: &PagedMap<K, V>,
        locate: impl Fn(u64, K, V) -> (u64, Location),
    ) -> u64 {
        let mut count = 0;
        map.for_each(store, |store, key, value| {
            let (place, location) = locate(count, key, value);
            self.pending.push((place, location));
            (count, self.pending_bytes) = (count + 1, self.pending_bytes + location.bytes());
            if self.pending_bytes >= READ_BYTES {
                self.read_pending(store);
            }
        });
        self.read_pending(store);
        count
    }

    fn read_pending(&mut self, store: &mut Store) {
        let mut records: Vec<_> = self.pending.iter().map(|(_, location)| store.record(*location)).collect();
        if store.files().load(&mut records).is_err() {
            let loss = |&(place, location): &_| {
                Some(Loss { holding: self.holding, place, error: store.load(location).err()? })
            };
            self.losses.extend(self.pending.iter().filter_map(loss));
        }
        self.pending.clear();
        self.pending_bytes = 0;
    }
}
