//! Reading everything in a data directory, to find what is damaged.

use std::collections::BTreeSet;
use std::sync::Arc;

use plaitmq_store::{Disk, Error, Key, Limits, Location, PagedMap, Result, Store, Tier, Value};

use crate::queues::entry::Flags;
use crate::{Engine, Now, Partition, QueueId, SiteKind};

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

        for site in engine.sites() {
            let (id, mut reader) = (engine.site_queue(&site), Reader::new(holdings.len(), &mut losses));
            let Engine { store, hosts, queues, lots, .. } = &mut engine;
            if let Some(messages) = id.and_then(|id| queues.get_mut(&id)).map(|queue| &mut queue.messages) {
                let mut held: Vec<_> = messages.held_durably().collect();
                held.sort_unstable_by_key(|(rank, _)| *rank);
                held.iter().for_each(|(_, entry)| reader.add(store, reader.count, entry.location));
                messages
                    .unheld_maps()
                    .for_each(|map| reader.read(store, map, |ahead, _, entry| (ahead, entry.location)));
            }
            let messages = reader.count;
            if let Some(lot) = lots.get(&site) {
                reader.read(store, &lot.messages[Tier::Durable], |ahead, _, parked| {
                    (ahead, parked.entry.location)
                });
            }
            let (parked, qualifier) = (Some(reader.count - messages), hosts[&site.host].qualifier());
            let is_index_damaged = id.is_some_and(|id| indexes.contains(&Index::Queue(id)));
            let name = match site.kind {
                SiteKind::Stream | SiteKind::Host if reader.count == 0 && !is_index_damaged => continue,
                SiteKind::Stream => format!("delayed messages of {site}{qualifier}"),
                SiteKind::Queue | SiteKind::Host => format!("{site}{qualifier}"),
            };
            holdings.push(Holding { name, messages, parked, is_index_damaged });
        }
        for partition in engine.all_partitions() {
            let Some(stream) = engine.streams.get(&partition.stream).filter(|stream| !stream.is_deleted)
            else {
                continue;
            };
            let mut reader = Reader::new(holdings.len(), &mut losses);
            let entries = &stream.partitions[partition.index as usize].entries;
            reader.read(&mut engine.store, entries, |_, offset, entry| (offset, entry.location));
            holdings.push(Holding {
                name: format!(
                    "{}{} partition {}",
                    stream.site,
                    engine.hosts[&stream.site.host].qualifier(),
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
        let mut bytes = self.store.bookkeeping_bytes();
        self.visit_maps(|map, store| bytes += map.weigh(store));
        let held = self.queues.values().flat_map(|queue| queue.messages.held.values()).map(|held| held.entry);
        bytes +=
            held.filter(|entry| !entry.is(Flags::SHARED)).map(|entry| entry.location.bytes()).sum::<u64>();
        for map in &self.references.shared.0 {
            map.for_each(&mut self.store, |_, location, _| bytes += location.bytes());
        }
        self.store.usage().live_bytes as i64 - bytes as i64
    }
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
            self.add(store, place, location);
        });
        self.read_pending(store);
    }

    fn add(&mut self, store: &mut Store, place: u64, location: Location) {
        self.pending.push((place, location));
        (self.count, self.pending_bytes) = (self.count + 1, self.pending_bytes + location.bytes());
        if self.pending_bytes >= READ_BYTES {
            self.read_pending(store);
        }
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
