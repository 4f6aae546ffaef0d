//! Reading everything in a data directory, to find what is damaged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plaitmq_store::{Disk, Error, Key, Limits, Location, PagedMap, Result, Store, Tier, Value};

use crate::messages::Entry;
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

        let mut names: BTreeMap<_, _> = engine.lots.keys().map(|name| (name.clone(), None)).collect();
        names.extend(engine.queues.keys().map(|id| (engine.lot_name(*id), Some(*id))));
        let Engine { store, hosts, queues, lots, .. } = &mut engine;
        for (name, id) in names {
            let mut reader = Reader::new(holdings.len(), &mut losses);
            let maps = id
                .and_then(|id| queues.get_mut(&id))
                .into_iter()
                .flat_map(|queue| queue.messages.waiting_maps());
            maps.for_each(|map| reader.read(store, map, |ahead, _, entry| (ahead, entry.location)));
            let messages = reader.count;
            if let Some(lot) = lots.get(&name) {
                reader.read(store, &lot.messages[Tier::Durable], |ahead, _, parked| {
                    (ahead, parked.entry.location)
                });
            }
            let (parked, qualifier) = (Some(reader.count - messages), hosts[&name.host].qualifier());
            let is_index_damaged = id.is_some_and(|id| indexes.contains(&Index::Queue(id)));
            let name = match name.queue {
                Some(queue) => format!("queue {queue:?}{qualifier}"),
                None if reader.count == 0 && !is_index_damaged => continue,
                None => format!("delayed messages{qualifier}"),
            };
            holdings.push(Holding { name, messages, parked, is_index_damaged });
        }
        for partition in engine.all_partitions() {
            let stream = &engine.streams[&partition.stream];
            let mut reader = Reader::new(holdings.len(), &mut losses);
            let entries = &stream.partitions[partition.index as usize].entries;
            reader.read(&mut engine.store, entries, |_, offset, entry| (offset, entry.location));
            holdings.push(Holding {
                name: format!(
                    "stream {:?}{} partition {}",
                    stream.name,
                    engine.hosts[&stream.host].qualifier(),
                    partition.index
                ),
                messages: reader.count,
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

impl Engine {
    /// What the store keeps beyond the records and pages that anything refers to. It reads every
    /// page, and is 0 unless there is a leak.
    pub fn unreferenced_bytes(&mut self) -> i64 {
        let store = &mut self.store;
        let mut bytes = store.bookkeeping_bytes();
        let own_bytes = |location: Location, is_shared| if is_shared { 0 } else { location.bytes() };
        let entry_bytes = |entry: Entry| own_bytes(entry.location, entry.is_shared);
        for messages in self.queues.values_mut().map(|queue| &mut queue.messages) {
            bytes += messages.held.values().copied().map(entry_bytes).sum::<u64>()
                + weigh(store, [&messages.units.chains], |_, _| 0);
            bytes += weigh(store, messages.waiting_maps().map(|map| &*map), |_, entry| entry_bytes(entry));
        }
        let partitions =
            self.streams.values().flat_map(|stream| &stream.partitions).map(|partition| &partition.entries);
        bytes += weigh(store, partitions, |_, entry| own_bytes(entry.location, entry.is_shared));
        bytes += weigh(store, self.lots.values().flat_map(|lot| &lot.messages.0), |_, parked| {
            entry_bytes(parked.entry)
        });
        bytes += weigh(store, &self.references.shared.0, |location, _| location.bytes());
        bytes += weigh(store, &self.references.entries, |_, entry| entry_bytes(entry));
        bytes += weigh(store, &self.references.chains, |_, _| 0);
        store.usage().live_bytes as i64 - bytes as i64
    }
}

/// The bytes of some maps' saved pages, and of what their entries refer to.
fn weigh<'a, K: Key + 'a, V: Value + 'a>(
    store: &mut Store,
    maps: impl IntoIterator<Item = &'a PagedMap<K, V>>,
    referred_bytes: impl Fn(K, V) -> u64,
) -> u64 {
    let mut bytes = 0;
    for map in maps {
        let page_bytes = map.for_each(store, |_, key, value| bytes += referred_bytes(key, value));
        bytes += page_bytes;
    }
    bytes
}

struct Reader<'a> {
    holding: usize,
    losses: &'a mut Vec<Loss>,
    pending: Vec<(u64, Location)>,
    pending_bytes: u64,
    count: u64,
}

impl<'a> Reader<'a> {
    fn new(holding: usize, losses: &'a mut Vec<Loss>) -> Self {
        Self { holding, losses, pending: Vec::new(), pending_bytes: 0, count: 0 }
    }

    /// Reads each entry's record. `locate` is told how many came before it.
    fn read<K: Key, V: Value>(
        &mut self,
        store: &mut Store,
        map: &PagedMap<K, V>,
        locate: impl Fn(u64, K, V) -> (u64, Location),
    ) {
        map.for_each(store, |store, key, value| {
            let (place, location) = locate(self.count, key, value);
            self.pending.push((place, location));
            (self.count, self.pending_bytes) = (self.count + 1, self.pending_bytes + location.bytes());
            if self.pending_bytes >= READ_BYTES {
                self.read_pending(store);
            }
        });
        self.read_pending(store);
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
