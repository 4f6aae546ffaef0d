//! One queue's messages. A message's state is the collection that it is in.

use std::collections::{BTreeSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use plaitmq_store::{CommitPoint, Item, Location, PagedMap, Store, Tier};
use serde::{Deserialize, Serialize};

use crate::{ConsumerId, HostId, IdMap, QueueSettings};

/// A message's place in its queue: highest priority level first, then oldest first. A message
/// keeps it while a consumer holds it, and so returns to where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Rank(u64);

impl Rank {
    const POSITION_BITS: u32 = 56;

    pub fn new(level: u8, position: u64) -> Self {
        Self(u64::from(!level) << Self::POSITION_BITS | position)
    }

    pub fn position(self) -> u64 {
        self.0 & ((1 << Self::POSITION_BITS) - 1)
    }
}

/// A queue's reference to a message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub location: Location,
    /// Whether other entries refer to the same record.
    pub is_shared: bool,
    /// Deliveries that ended without an acknowledgement.
    pub failures: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParkCause {
    RedeliveryLimit,
    Expired,
}

/// A dead letter that has nowhere to go.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub entry: Entry,
    pub cause: ParkCause,
}

/// One ordered collection kept as two maps, so that a restart drops the transient part by
/// forgetting it.
pub(crate) struct Tiers<K, V>([PagedMap<K, V>; 2]);

impl<K: Item + Ord, V: Item> Default for Tiers<K, V> {
    fn default() -> Self {
        Self(Tier::BOTH.map(PagedMap::new))
    }
}

impl<K: Item + Ord, V: Item> Tiers<K, V> {
    #[inline]
    pub fn len(&self) -> u64 {
        self.0[0].len() + self.0[1].len()
    }

    #[inline]
    pub fn pop_first(&mut self, store: &mut Store) -> Option<(K, V)> {
        let [durable, transient] = &mut self.0;
        let is_durable_first = transient.is_empty()
            || durable
                .first(store)
                .is_some_and(|(key, _)| transient.first(store).is_some_and(|(other, _)| key < other));
        if is_durable_first { durable } else { transient }.pop_first(store)
    }

    pub fn remove(&mut self, store: &mut Store, key: K) -> Option<V> {
        self.0.iter_mut().find_map(|map| map.remove(store, key))
    }

    /// The first `limit` entries, in order.
    pub fn list(&mut self, store: &mut Store, limit: usize) -> Vec<(K, V)> {
        let mut entries: Vec<_> = self.0.iter_mut().flat_map(|map| map.list(store, None, limit)).collect();
        entries.sort_by_key(|(key, _)| *key);
        entries.truncate(limit);
        entries
    }

    pub fn shed(&mut self, store: &mut Store) {
        self.0.iter_mut().for_each(|map| map.shed(store));
    }

    pub fn into_maps(self) -> [PagedMap<K, V>; 2] {
        self.0
    }
}

impl<K, V> Index<Tier> for Tiers<K, V> {
    type Output = PagedMap<K, V>;

    fn index(&self, tier: Tier) -> &Self::Output {
        &self.0[tier as usize]
    }
}

impl<K, V> IndexMut<Tier> for Tiers<K, V> {
    fn index_mut(&mut self, tier: Tier) -> &mut Self::Output {
        &mut self.0[tier as usize]
    }
}

/// Which durable messages a consumer may have seen. Deliveries are not journalled, only a mark
/// that stays ahead of them; after a crash, all below the mark are flagged as redelivered.
#[derive(Default)]
pub(crate) struct Exposure {
    pub journalled_below: u64,
    /// No delivery may leave before the mark is durable.
    pub commit_point: CommitPoint,
    /// The mark as the last crash left it.
    pub suspect_below: u64,
    /// The positions delivered since the queue last had no consumer.
    pub run: Option<std::ops::Range<u64>>,
}

pub(crate) struct Queue {
    pub host: HostId,
    pub name: Arc<str>,
    pub settings: QueueSettings,

    /// Can be taken now.
    pub ready: Tiers<Rank, Entry>,
    /// Delivered, and not yet settled.
    pub held: IdMap<Rank, Entry>,
    /// The size of the ready and held records, by tier.
    pub bytes: [u64; 2],
    pub exposure: Exposure,

    pub consumers: BTreeSet<ConsumerId>,
    /// Consumers that may have room, in the order of their turns.
    pub available: VecDeque<ConsumerId>,
    pub is_dirty: bool,
    pub last_delivery_ms: Option<u64>,
    /// Since the broker started.
    pub enqueued: u64,
    pub dequeued: u64,
}

impl Queue {
    pub fn new(host: HostId, name: Arc<str>, settings: QueueSettings) -> Self {
        Self {
            host,
            name,
            settings,
            ready: Tiers::default(),
            held: IdMap::default(),
            bytes: [0; 2],
            exposure: Exposure::default(),
            consumers: BTreeSet::new(),
            available: VecDeque::new(),
            is_dirty: false,
            last_delivery_ms: None,
            enqueued: 0,
            dequeued: 0,
        }
    }

    pub fn tier(&self) -> Tier {
        self.settings.tier()
    }

    #[inline]
    pub fn level(&self, priority: Option<u8>) -> u8 {
        priority.unwrap_or(self.settings.default_priority).min(self.settings.priority_max.unwrap_or(0))
    }

    pub fn total_bytes(&self) -> u64 {
        self.bytes[0] + self.bytes[1]
    }

    #[inline]
    pub fn add(&mut self, store: &mut Store, rank: Rank, entry: Entry) {
        let tier = entry.location.tier();
        self.bytes[tier as usize] += entry.location.bytes();
        self.ready[tier].insert(store, rank, entry);
    }

    /// Takes a message out, wherever it is. What a consumer held is ready again during replay.
    #[inline]
    pub fn remove(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        let entry = self.held.remove(&rank).or_else(|| self.ready.remove(store, rank))?;
        self.bytes[entry.location.tier() as usize] -= entry.location.bytes();
        Some(entry)
    }

    /// Takes out all that is ready.
    pub fn take_ready(&mut self) -> Tiers<Rank, Entry> {
        self.bytes = [0; 2];
        for entry in self.held.values() {
            self.bytes[entry.location.tier() as usize] += entry.location.bytes();
        }
        std::mem::take(&mut self.ready)
    }

    pub fn held_durably(&self) -> impl Iterator<Item = (Rank, Entry)> {
        self.held
            .iter()
            .filter(|(_, entry)| entry.location.tier() == Tier::Durable)
            .map(|(rank, entry)| (*rank, *entry))
    }
}
