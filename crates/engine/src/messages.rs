//! One queue's messages. A message's state is the collection that it is in.

use std::mem;
use std::num::NonZeroU64;

use plaitmq_store::{Location, NEVER, PagedMap, Store, Tier, Value};
use serde::{Deserialize, Serialize};

use crate::references::Discarded;
use crate::tiers::Tiers;
use crate::units::{Unit, Units};
use crate::{ChannelId, IdMap};

const LONG_QUEUE: u64 = 10_000;
const BEHIND_MS: u64 = 50;

/// A message's place in its queue: highest priority level first, then oldest first. A message
/// keeps it while a consumer holds it, and so returns to where it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Rank(u64);

impl Rank {
    const POSITION_BITS: u32 = 56;

    #[inline]
    pub fn new(level: u8, position: u64) -> Self {
        Self(u64::from(!level) << Self::POSITION_BITS | position)
    }

    pub fn level(self) -> u8 {
        !((self.0 >> Self::POSITION_BITS) as u8)
    }

    #[inline]
    pub fn position(self) -> u64 {
        self.0 & ((1 << Self::POSITION_BITS) - 1)
    }
}

/// A queue's reference to a message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub location: Location,
    /// Since the Unix epoch.
    pub expires_ms: Option<NonZeroU64>,
    pub unit: Option<Unit>,
    pub body_bytes: u32,
    /// Deliveries that ended without an acknowledgement.
    pub failures: u16,
    /// Whether other entries refer to the same record.
    pub is_shared: bool,
}

impl Value for Entry {
    #[inline]
    fn due_ms(&self) -> u64 {
        self.expires_ms.map_or(NEVER, NonZeroU64::get)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sizes {
    /// Of all the records.
    pub record_bytes: u64,
    /// Of the bodies that no consumer holds.
    pub waiting_body_bytes: u64,
}

pub(crate) struct Messages {
    /// Can be taken now.
    pub ready: Tiers<Rank, Entry>,
    /// Has those that are behind another of their unit.
    pub units: Units,
    /// Delivered, and not yet settled.
    pub held: IdMap<Rank, Entry>,
    /// By tier.
    pub sizes: [Sizes; 2],
}

impl Messages {
    pub fn new(tier: Tier) -> Self {
        let (ready, held, sizes) = Default::default();
        Self { ready, units: Units::new(tier), held, sizes }
    }

    /// How many no consumer holds.
    #[inline]
    pub fn waiting(&self) -> u64 {
        self.ready.len() + self.units.blocked.len()
    }

    #[inline]
    pub fn waiting_body_bytes(&self) -> u64 {
        self.sizes[0].waiting_body_bytes + self.sizes[1].waiting_body_bytes
    }

    #[inline]
    pub fn record_bytes(&self) -> u64 {
        self.sizes[0].record_bytes + self.sizes[1].record_bytes
    }

    /// Whether any channel could take a message.
    #[inline]
    pub fn has_any_to_take(&self) -> bool {
        !self.ready.is_empty() || self.units.has_offers()
    }

    #[inline]
    pub fn has_one_for(&self, channel: ChannelId) -> bool {
        !self.ready.is_empty() || self.units.offer(channel).is_some()
    }

    #[inline]
    pub fn add(&mut self, store: &mut Store, rank: Rank, entry: Entry) {
        self.count_and_link(store, rank, &entry);
        self.restore(store, rank, entry);
    }

    /// Moves the first message that a channel may take to those that are held.
    #[inline]
    pub fn hold_first(&mut self, store: &mut Store, channel: ChannelId) -> Option<(Rank, Entry)> {
        let offer = self.units.has_offers().then(|| self.units.offer(channel)).flatten();
        let (rank, entry) = match offer
            .filter(|offer| self.ready.first_from(store, Rank(0)).is_none_or(|(first, _)| *offer < first))
        {
            Some(rank) => (rank, self.units.blocked.remove(store, rank)?),
            None => self.ready.pop_first(store)?,
        };
        self.sizes_mut(&entry).waiting_body_bytes -= u64::from(entry.body_bytes);
        self.held.insert(rank, entry);
        if let Some(unit) = entry.unit {
            self.units.hold(unit, channel);
            self.units.advance(store, unit, rank, &self.held);
        }
        Some((rank, entry))
    }

    /// Makes a held message wait again. During replay it is waiting already.
    pub fn put_back(&mut self, store: &mut Store, rank: Rank, has_failed: bool) {
        let Some(mut entry) = self.take(store, rank) else { return };
        entry.failures = entry.failures.saturating_add(has_failed.into());
        self.restore(store, rank, entry);
    }

    /// Makes a message wait whose record is counted already, and which is linked into its unit.
    #[inline]
    pub fn restore(&mut self, store: &mut Store, rank: Rank, entry: Entry) {
        self.sizes_mut(&entry).waiting_body_bytes += u64::from(entry.body_bytes);
        if let Some(unit) = entry.unit {
            self.units.block(store, unit, rank, entry);
            self.unblock(store, unit);
        } else {
            self.ready[entry.location.tier()].insert(store, rank, entry);
        }
    }

    /// Takes a message out, wherever it is, and lets the next of its unit follow.
    #[inline]
    pub fn remove(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        let entry = self.take(store, rank)?;
        self.sizes_mut(&entry).record_bytes -= entry.location.bytes();
        if let Some(unit) = entry.unit {
            self.units.unlink(store, unit, rank);
            self.unblock(store, unit);
        }
        Some(entry)
    }

    /// Takes out all but what is held, or was when the journal said so.
    pub fn purge(&mut self, store: &mut Store, held: &[Rank]) -> [Discarded; 4] {
        let waiting = held.iter().filter(|rank| !self.held.contains_key(rank)).copied().collect::<Vec<_>>();
        let spared: Vec<_> =
            waiting.into_iter().filter_map(|rank| Some((rank, self.take(store, rank)?))).collect();
        let [durable, transient] = mem::take(&mut self.ready).0.map(Discarded::Entries);
        let (blocked, chains) = self.units.clear();
        self.sizes = Default::default();
        for (rank, entry) in self.held.clone().into_iter().chain(spared.iter().copied()) {
            self.count_and_link(store, rank, &entry);
        }
        spared.into_iter().for_each(|(rank, entry)| self.restore(store, rank, entry));
        [durable, transient, Discarded::Entries(blocked), Discarded::Chains(chains)]
    }

    /// No waiting message expires before this.
    #[inline]
    pub fn earliest_ms(&self) -> u64 {
        self.ready.0[0].earliest_ms().min(self.ready.0[1].earliest_ms()).min(self.units.blocked.earliest_ms())
    }

    /// The waiting message that expires first, if it does by `wall_ms`.
    ///
    /// Scattered through a long queue, each is on a page of its own, and loading those can take
    /// longer than the messages leave us. With `may_reorder`, once behind, it takes a whole page's.
    pub fn next_due(&mut self, store: &mut Store, wall_ms: u64, may_reorder: bool) -> Vec<(Rank, Entry)> {
        let mut due: Vec<_> =
            self.waiting_maps().filter_map(|map| Some((map.first_due(store, wall_ms)?, map))).collect();
        match &mut due[..] {
            [((rank, entry), map)]
                if may_reorder && map.len() > LONG_QUEUE && entry.due_ms() + BEHIND_MS < wall_ms =>
            {
                map.due_beside(store, *rank, wall_ms)
            }
            _ => due
                .into_iter()
                .map(|(first, _)| first)
                .min_by_key(|(rank, entry)| (entry.due_ms(), *rank))
                .into_iter()
                .collect(),
        }
    }

    /// The oldest waiting message of the lowest level.
    pub fn least_urgent(&mut self, store: &mut Store) -> Option<(Rank, Entry)> {
        let level =
            self.waiting_maps().filter_map(|map| map.last(store)).map(|(rank, _)| rank.level()).min()?;
        self.waiting_maps()
            .filter_map(|map| map.first_from(store, Some(Rank::new(level, 0))))
            .min_by_key(|(rank, _)| *rank)
    }

    pub fn get_waiting(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        self.waiting_maps().find_map(|map| map.get(store, rank))
    }

    pub fn held_durably(&self) -> impl Iterator<Item = (Rank, Entry)> {
        self.held
            .iter()
            .filter(|(_, entry)| entry.location.tier() == Tier::Durable)
            .map(|(rank, entry)| (*rank, *entry))
    }

    pub fn shed(&mut self, store: &mut Store) {
        self.waiting_maps().for_each(|map| map.shed(store));
        self.units.chains.shed(store);
        self.held.shrink_to(self.held.len() + 8);
    }

    pub fn waiting_maps(&mut self) -> impl Iterator<Item = &mut PagedMap<Rank, Entry>> {
        self.ready.0.iter_mut().chain([&mut self.units.blocked])
    }

    #[inline]
    fn take(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        if let Some(entry) = self.held.remove(&rank) {
            entry.unit.into_iter().for_each(|unit| self.units.release(unit));
            return Some(entry);
        }
        let entry = self.waiting_maps().find_map(|map| map.remove(store, rank))?;
        self.sizes_mut(&entry).waiting_body_bytes -= u64::from(entry.body_bytes);
        entry.unit.into_iter().for_each(|unit| self.units.advance(store, unit, rank, &self.held));
        Some(entry)
    }

    #[inline]
    fn count_and_link(&mut self, store: &mut Store, rank: Rank, entry: &Entry) {
        self.sizes_mut(entry).record_bytes += entry.location.bytes();
        entry.unit.into_iter().for_each(|unit| self.units.link(store, unit, rank));
    }

    fn unblock(&mut self, store: &mut Store, unit: Unit) {
        if let Some((rank, entry)) = self.units.unblock(store, unit) {
            self.ready[entry.location.tier()].insert(store, rank, entry);
        }
    }

    #[inline]
    fn sizes_mut(&mut self, entry: &Entry) -> &mut Sizes {
        &mut self.sizes[entry.location.tier() as usize]
    }
}
