//! One queue's messages. A message's state is the collection that it is in.

use std::mem;

use bytes::Bytes;
use plaitmq_store::{AnyMap, NEVER, PagedMap, SavedMap, Store, Tier, Value};
use serde::{Deserialize, Serialize};

use crate::ChannelId;
use crate::deaths::graves::{Grave, Graves};
use crate::durability::tiers::Tiers;
use crate::fifo_map::FifoMap;
use crate::queues::entry::{Entry, Flags, Rank, at};
use crate::queues::selection::Selection;
use crate::queues::units::{Unit, Units};

pub(crate) const LONG_QUEUE: u64 = 10_000;
const BEHIND_MS: u64 = 50;
/// The delivery time of a message that waits only for the end of a pause.
const HELD_BACK_MS: u64 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sizes {
    /// Of all the records.
    pub record_bytes: u64,
    /// Of the bodies that are waiting.
    pub waiting_body_bytes: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Held {
    pub entry: Entry,
    /// [`ChannelId::NONE`] if only a prepared transaction holds it.
    pub channel: ChannelId,
    pub since_ms: u64,
}

/// An entry on its way between collections, with what is kept beside it.
pub(crate) struct Item {
    pub entry: Entry,
    /// Attributes that only this entry's copy of the message has, such as its failed attempts.
    pub note: Option<Bytes>,
    pub grave: Option<Grave>,
}

pub(crate) struct Messages {
    /// Can be taken now.
    pub ready: Tiers<Rank, Entry>,
    /// Has those that are behind another of their unit.
    pub units: Units,
    /// Keep their rank until their time comes.
    pub delayed: Tiers<Rank, Entry>,
    /// Will be routed when they are due.
    pub withheld: Tiers<Rank, Entry>,
    /// Delivered and not yet settled, or in a prepared transaction.
    pub held: FifoMap<Rank, Held>,
    /// By position.
    notes: Tiers<u64, Bytes>,
    /// These two are by tier.
    pub sizes: [Sizes; 2],
    pub graves: [Graves; 2],
    pub selections: Vec<Selection>,
    /// Insertion is paused: whatever would become ready stays delayed.
    pub is_shut: bool,
}

/// The durable part, as a checkpoint has it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedMessages {
    pub maps: Vec<SavedMap>,
    held: Vec<(Rank, Entry)>,
    sizes: Sizes,
    graves: Graves,
}

impl Messages {
    pub fn new(tier: Tier) -> Self {
        let (ready, delayed, withheld, held, notes, sizes, graves, selections) = Default::default();
        Self {
            ready,
            units: Units::new(tier),
            delayed,
            withheld,
            held,
            notes,
            sizes,
            graves,
            selections,
            is_shut: false,
        }
    }

    /// How many only wait for a consumer. These are what a length limit counts.
    #[inline]
    pub fn waiting(&self) -> u64 {
        self.ready.len() + self.units.blocked.len()
    }

    /// How many nobody holds.
    pub fn unheld(&self) -> u64 {
        self.waiting() + self.delayed.len() + self.withheld.len()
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

    #[inline(always)]
    pub fn add(&mut self, store: &mut Store, rank: Rank, item: Item) {
        let mut entry = self.attach(store, rank, item);
        // What a pause has held back is released bit by bit, and must not be overtaken meanwhile.
        if self.delayed.earliest_ms() <= HELD_BACK_MS {
            entry.not_before_ms = entry.not_before_ms.or(at(HELD_BACK_MS));
        }
        self.restore(store, rank, entry);
    }

    /// Like [`Messages::add`], for one that may be older than the head of its unit.
    pub fn add_back(&mut self, store: &mut Store, rank: Rank, item: Item) {
        let head = item.entry.unit.and_then(|unit| self.units.head(store, unit));
        self.add(store, rank, item);
        if let Some(head) = head.filter(|head| rank.position() < head.position())
            && self.ready.get(store, head).is_some()
        {
            self.put_back(store, head, |_| {});
        }
    }

    /// Takes the first message that a channel may have. Follow up with [`Messages::hold`].
    #[inline(always)]
    pub fn take_first(&mut self, store: &mut Store, channel: ChannelId) -> Option<(Rank, Entry)> {
        let offer = self.units.has_offers().then(|| self.units.offer(channel)).flatten();
        let offer = offer.filter(|offer| {
            self.ready.first_from(store, Rank::FIRST).is_none_or(|(first, _)| *offer < first)
        });
        let (rank, entry) = match offer {
            Some(rank) => (rank, self.units.blocked.remove(store, rank)?),
            None => self.ready.pop_first(store)?,
        };
        self.sizes_mut(&entry).waiting_body_bytes -= u64::from(entry.body_bytes);
        Some((rank, entry))
    }

    /// Like [`Messages::take_first`], for any message that nobody holds.
    pub fn take_unheld(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        let entry = self.unheld_maps().find_map(|map| map.remove(store, rank))?;
        if entry.not_before_ms.is_none() {
            self.sizes_mut(&entry).waiting_body_bytes -= u64::from(entry.body_bytes);
        }
        Some(entry)
    }

    /// Says whether the message's group has just come to a consumer, given that one `may_stick`.
    #[inline(always)]
    pub fn hold(&mut self, store: &mut Store, rank: Rank, held: Held, may_stick: bool) -> bool {
        self.held.insert(rank, held);
        let Some(unit) = held.entry.unit else { return false };
        let is_grouped = held.entry.is(Flags::GROUPED);
        let was_stuck =
            self.units.hold(unit, held.channel, may_stick && is_grouped, held.entry.is(Flags::ENDS_GROUP));
        self.units.advance(store, unit, rank, &self.held);
        is_grouped && !was_stuck
    }

    /// Changes a message and makes it wait, whether it was held or, as in a replay, was waiting.
    pub fn put_back(&mut self, store: &mut Store, rank: Rank, change: impl FnOnce(&mut Entry)) {
        let Some(mut entry) = self.take(store, rank) else { return };
        change(&mut entry);
        self.restore(store, rank, entry);
    }

    /// Takes a message out, wherever it is, and lets the next of its unit follow.
    #[inline(always)]
    pub fn remove(&mut self, store: &mut Store, rank: Rank) -> Option<Item> {
        let entry = self.take(store, rank)?;
        if let Some(unit) = entry.unit {
            self.units.unlink(store, unit, rank);
            self.unblock(store, unit);
        }
        Some(self.detach(store, rank, entry))
    }

    /// Returns all but what is held, or was when the journal said so.
    pub fn purge(&mut self, store: &mut Store, held: &[Rank]) -> Self {
        let waiting = held.iter().filter(|rank| !self.held.contains_key(rank)).copied().collect::<Vec<_>>();
        let mut old = mem::replace(self, Self::new(self.units.blocked.tier()));
        (self.selections, self.is_shut) = (mem::take(&mut old.selections), mem::take(&mut old.is_shut));
        self.units.take_holders(&mut old.units);
        for (rank, held) in mem::take(&mut old.held).drain(..) {
            let item = old.detach(store, rank, held.entry);
            self.attach(store, rank, item);
            self.held.insert(rank, held);
        }
        for rank in waiting {
            old.remove(store, rank).into_iter().for_each(|item| self.add_back(store, rank, item));
        }
        old
    }

    /// Frees the groups that stick to a channel, or to any.
    pub fn unstick(&mut self, store: &mut Store, channel: Option<ChannelId>) {
        self.units.unstick(channel).into_iter().for_each(|unit| self.unblock(store, unit));
    }

    pub fn get(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        let held = self.held.get(&rank).map(|held| held.entry);
        held.or_else(|| self.unheld_maps().find_map(|map| map.get(store, rank)))
    }

    pub fn note(&mut self, store: &mut Store, rank: Rank, entry: &Entry) -> Option<Bytes> {
        entry.is(Flags::HAS_NOTE).then(|| self.notes[entry.tier()].get(store, rank.position()))?
    }

    /// The entry must get [`Flags::HAS_NOTE`].
    pub fn set_note(&mut self, store: &mut Store, rank: Rank, tier: Tier, note: Bytes) {
        self.notes[tier].insert(store, rank.position(), note);
    }

    /// Nothing falls due before this.
    #[inline]
    pub fn earliest_ms(&self) -> u64 {
        let timed_ms =
            if self.is_shut { NEVER } else { self.delayed.earliest_ms().min(self.withheld.earliest_ms()) };
        self.ready.earliest_ms().min(self.units.blocked.earliest_ms()).min(timed_ms)
    }

    /// The message that falls due first, if it does by `wall_ms`.
    ///
    /// Scattered through a long queue, each that expires is on a page of its own, and loading those
    /// can take longer than the messages leave us. So, once behind, it takes a whole page's.
    pub fn next_due(&mut self, store: &mut Store, wall_ms: u64) -> Vec<(Rank, Entry)> {
        let count = if self.is_shut { Self::WAITING_MAPS } else { usize::MAX };
        let mut due: Vec<_> = self
            .unheld_maps()
            .take(count)
            .filter_map(|map| Some((map.first_due(store, wall_ms)?, map)))
            .collect();
        match &mut due[..] {
            [((rank, entry), map)]
                if entry.not_before_ms.is_none()
                    && map.len() > LONG_QUEUE
                    && entry.due_ms() + BEHIND_MS < wall_ms =>
            {
                map.due_beside(store, *rank, wall_ms)
            }
            _ => Vec::from_iter(
                due.into_iter().map(|(first, _)| first).min_by_key(|(rank, entry)| (entry.due_ms(), *rank)),
            ),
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

    /// The first that nobody holds from a rank on.
    pub fn first_unheld(&mut self, store: &mut Store, from: Rank) -> Option<(Rank, Entry)> {
        self.unheld_maps().filter_map(|map| map.first_from(store, Some(from))).min_by_key(|(rank, _)| *rank)
    }

    pub fn held_durably(&self) -> impl Iterator<Item = (Rank, Entry)> {
        self.held
            .iter()
            .filter(|(_, held)| held.entry.tier() == Tier::Durable)
            .map(|(rank, held)| (*rank, held.entry))
    }

    const WAITING_MAPS: usize = 3;

    pub fn waiting_maps(&mut self) -> impl Iterator<Item = &mut PagedMap<Rank, Entry>> {
        self.unheld_maps().take(Self::WAITING_MAPS)
    }

    pub fn unheld_maps(&mut self) -> impl Iterator<Item = &mut PagedMap<Rank, Entry>> {
        let timed = self.delayed.0.iter_mut().chain(&mut self.withheld.0);
        self.ready.0.iter_mut().chain([&mut self.units.blocked]).chain(timed)
    }

    /// Always in the same order, on which a checkpoint relies.
    pub fn maps(&mut self) -> impl Iterator<Item = &mut dyn AnyMap> {
        let units = [&mut self.units.blocked as &mut dyn AnyMap, &mut self.units.chains];
        let entries = self.ready.maps().chain(self.delayed.maps()).chain(self.withheld.maps());
        entries.chain(self.notes.maps()).chain(units)
    }

    pub fn save(&mut self, store: &mut Store) -> SavedMessages {
        SavedMessages {
            maps: crate::durability::recovery::save_maps(self.maps(), store),
            held: self.held_durably().collect(),
            sizes: self.sizes[Tier::Durable as usize],
            graves: self.graves[Tier::Durable as usize].clone(),
        }
    }

    /// Call it once the maps are restored. What was held waits again.
    pub fn finish_restoring(&mut self, store: &mut Store, saved: SavedMessages) {
        (self.sizes[Tier::Durable as usize], self.graves[Tier::Durable as usize]) =
            (saved.sizes, saved.graves);
        saved.held.into_iter().for_each(|(rank, entry)| self.restore(store, rank, entry));
    }

    /// Makes a message wait that is attached already.
    #[inline(always)]
    fn restore(&mut self, store: &mut Store, rank: Rank, mut entry: Entry) {
        if self.is_shut {
            entry.not_before_ms = entry.not_before_ms.or(at(HELD_BACK_MS));
        }
        if entry.not_before_ms.is_some() {
            return self.put_aside(store, rank, entry);
        }
        self.sizes_mut(&entry).waiting_body_bytes += u64::from(entry.body_bytes);
        if let Some(unit) = entry.unit {
            self.units.blocked.insert(store, rank, entry);
            self.units.note_waiting(unit, rank, true);
            self.unblock(store, unit);
        } else {
            self.make_ready(store, rank, entry);
        }
    }

    fn put_aside(&mut self, store: &mut Store, rank: Rank, entry: Entry) {
        let maps = if entry.is(Flags::WITHHELD) { &mut self.withheld } else { &mut self.delayed };
        maps[entry.tier()].insert(store, rank, entry);
        entry.unit.into_iter().for_each(|unit| self.units.note_waiting(unit, rank, false));
    }

    #[inline(always)]
    fn make_ready(&mut self, store: &mut Store, rank: Rank, entry: Entry) {
        self.ready[entry.tier()].insert(store, rank, entry);
        self.selections.iter_mut().for_each(|selection| selection.note_ready(rank));
    }

    #[inline(always)]
    fn take(&mut self, store: &mut Store, rank: Rank) -> Option<Entry> {
        if let Some(Held { entry, .. }) = self.held.remove(&rank) {
            entry.unit.into_iter().for_each(|unit| self.units.release(unit));
            return Some(entry);
        }
        let entry = self.take_unheld(store, rank)?;
        entry.unit.into_iter().for_each(|unit| self.units.advance(store, unit, rank, &self.held));
        Some(entry)
    }

    #[inline(always)]
    fn attach(&mut self, store: &mut Store, rank: Rank, Item { mut entry, note, grave }: Item) -> Entry {
        self.sizes_mut(&entry).record_bytes += entry.location.bytes();
        entry.unit.into_iter().for_each(|unit| self.units.link(store, unit, rank));
        entry.grave = grave.map(|grave| self.graves[entry.tier() as usize].add(grave));
        entry.flags.set(Flags::HAS_NOTE, note.is_some());
        note.into_iter().for_each(|note| self.set_note(store, rank, entry.tier(), note));
        entry
    }

    #[inline(always)]
    fn detach(&mut self, store: &mut Store, rank: Rank, entry: Entry) -> Item {
        self.sizes_mut(&entry).record_bytes -= entry.location.bytes();
        let note = entry.is(Flags::HAS_NOTE).then(|| self.notes[entry.tier()].remove(store, rank.position()));
        let grave = entry.grave.and_then(|id| self.graves[entry.tier() as usize].remove(id));
        Item { entry, note: note.flatten(), grave }
    }

    fn unblock(&mut self, store: &mut Store, unit: Unit) {
        if let Some((rank, entry)) = self.units.unblock(store, unit) {
            self.make_ready(store, rank, entry);
        }
    }

    #[inline]
    fn sizes_mut(&mut self, entry: &Entry) -> &mut Sizes {
        &mut self.sizes[entry.tier() as usize]
    }
}
