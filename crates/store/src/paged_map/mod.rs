//! An ordered map of any size in bounded memory: a copy-on-write B+tree whose pages are records.
//!
//! It is the one paging mechanism for everything that grows with a backlog. Pages in use, such as
//! the head and tail of a flowing queue, stay in memory. A page that is not there is read on the
//! spot, and its successor is requested ahead so that the next one is not waited for.
//!
//! Each page also knows the earliest due time below it, so timers need no index of their own: they
//! cost nothing to set or cancel, and are found wherever they are.

mod page;

use std::ops::ControlFlow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::page::{Page, Slot, child_index};
use crate::{Error, Location, Store, Tier};

pub trait Key: Copy + Ord + Serialize + DeserializeOwned {}
impl<T: Copy + Ord + Serialize + DeserializeOwned> Key for T {}

pub trait Value: Clone + Serialize + DeserializeOwned {
    /// When the entry falls due, for [`PagedMap::first_due`].
    #[inline]
    fn due_ms(&self) -> u64 {
        NEVER
    }

    /// The record that the entry keeps live, and whether others do too.
    fn reference(&self) -> Option<(Location, bool)> {
        None
    }
}

impl Value for u8 {}
impl Value for u32 {}
impl Value for bytes::Bytes {}

/// The due time of what has none.
pub const NEVER: u64 = u64::MAX;

/// # Panics
/// Every method but [`AnyMap::prune`] stops the broker if a page cannot be read: the caller is
/// in the middle of a change that it cannot take back.
pub struct PagedMap<K, V> {
    tier: Tier,
    root: Slot<K, V>,
}

/// The upkeep that is the same for maps of every type.
pub trait AnyMap {
    fn tier(&self) -> Tier;

    /// Writes out and frees the pages that were not used since the last call.
    fn shed(&mut self, store: &mut Store);

    /// Writes out the pages that changed.
    fn save(&mut self, store: &mut Store) -> SavedMap;

    /// For a map that is durable and empty.
    fn restore(&mut self, saved: SavedMap);

    /// Reads every page, and forgets those that are unreadable, with all their entries.
    fn prune(&mut self, store: &mut Store) -> Vec<Error>;

    /// The bytes of its saved pages, and of the records that only its entries refer to.
    fn weigh(&self, store: &mut Store) -> u64;

    /// Removes the first entry, if there is one, and returns its [`Value::reference`].
    fn pop_reference(&mut self, store: &mut Store) -> Option<Option<(Location, bool)>>;
}

/// A whole map, as a checkpoint names it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SavedMap {
    len: u64,
    earliest_ms: u64,
    root: Option<Location>,
}

impl<K: Key, V: Value> PagedMap<K, V> {
    pub fn new(tier: Tier) -> Self {
        Self { tier, root: Slot::empty() }
    }

    /// Leaves an empty map of the same tier.
    pub fn take_all(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.tier))
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.root.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.root.len == 0
    }

    /// Returns the value that the key had.
    #[inline]
    pub fn insert(&mut self, store: &mut Store, key: K, value: V) -> Option<V> {
        if self.root.can_append(store, key) {
            self.root.append(key, value);
            self.count_change(store, 1);
            return None;
        }
        let (replaced, split) = self.root.insert(store, key, value);
        if let Some(right) = split {
            let left = std::mem::replace(&mut self.root, Slot::empty());
            self.root = Slot::resident(Page::Branch([(right.0, left), right].into()));
        }
        self.count_change(store, i64::from(replaced.is_none()));
        replaced
    }

    #[inline]
    pub fn remove(&mut self, store: &mut Store, key: K) -> Option<V> {
        self.take(store, Some(key)).map(|(_, value)| value)
    }

    #[inline(always)]
    pub fn pop_first(&mut self, store: &mut Store) -> Option<(K, V)> {
        self.take(store, None)
    }

    #[inline]
    pub fn first(&mut self, store: &mut Store) -> Option<(K, V)> {
        self.first_from(store, None)
    }

    pub fn get(&mut self, store: &mut Store, key: K) -> Option<V> {
        self.first_from(store, Some(key)).filter(|(found, _)| *found == key).map(|(_, value)| value)
    }

    /// The entry with the lowest key at or above `from`.
    #[inline]
    pub fn first_from(&mut self, store: &mut Store, from: Option<K>) -> Option<(K, V)> {
        self.scan(store, from, |key, value| ControlFlow::Break((key, value)))
    }

    pub fn last(&mut self, store: &mut Store) -> Option<(K, V)> {
        let mut slot = &mut self.root;
        while slot.len > 0 {
            match slot.page(store) {
                Page::Leaf(entries) => return entries.back().cloned(),
                Page::Branch(children) => slot = &mut children.back_mut()?.1,
            }
        }
        None
    }

    /// No entry is due before this.
    #[inline]
    pub fn earliest_ms(&self) -> u64 {
        if self.is_empty() { NEVER } else { self.root.earliest_ms }
    }

    /// The entry that falls due first, if it does by `now_ms`. Of equals, that with the lowest key.
    pub fn first_due(&mut self, store: &mut Store, now_ms: u64) -> Option<(K, V)> {
        while self.earliest_ms() <= now_ms {
            let expected_ms = self.root.earliest_ms;
            let (key, value) = self.root.seek_earliest(store, expected_ms);
            if value.due_ms() == expected_ms {
                return Some((key, value));
            }
        }
        None
    }

    /// All that are due on the page of a key. Taking them together saves loading it for each.
    pub fn due_beside(&mut self, store: &mut Store, key: K, now_ms: u64) -> Vec<(K, V)> {
        let mut slot = &mut self.root;
        loop {
            match slot.page(store) {
                Page::Leaf(entries) => {
                    return entries.iter().filter(|(_, value)| value.due_ms() <= now_ms).cloned().collect();
                }
                Page::Branch(children) => {
                    let index = child_index(children, Some(key));
                    slot = &mut children[index].1;
                }
            }
        }
    }

    /// Visits entries in order from a key on, until `visit` breaks.
    #[inline]
    pub fn scan<T>(
        &mut self,
        store: &mut Store,
        from: Option<K>,
        mut visit: impl FnMut(K, V) -> ControlFlow<T>,
    ) -> Option<T> {
        if self.is_empty() { None } else { self.root.scan(store, from, &mut visit).break_value() }
    }

    /// Up to `limit` entries from a key on.
    pub fn list(&mut self, store: &mut Store, from: Option<K>, limit: usize) -> Vec<(K, V)> {
        let mut entries = Vec::new();
        self.scan(store, from, |key, value| {
            if entries.len() == limit {
                return ControlFlow::Break(());
            }
            entries.push((key, value));
            ControlFlow::Continue(())
        });
        entries
    }

    /// Visits every entry in order without keeping pages in memory. Returns the bytes that the
    /// saved pages take.
    pub fn for_each(&self, store: &mut Store, mut visit: impl FnMut(&mut Store, K, V)) -> u64 {
        self.root.for_each(store, &mut visit)
    }

    #[inline(always)]
    fn take(&mut self, store: &mut Store, key: Option<K>) -> Option<(K, V)> {
        if self.is_empty() {
            return None;
        }
        let taken = self.root.take(store, key)?;
        while let Some(Page::Branch(children)) = self.root.page.as_deref_mut()
            && children.len() <= 1
        {
            let only = children.pop_front().map_or_else(Slot::empty, |(_, child)| child);
            self.root.touch(store);
            self.root = only;
        }
        self.count_change(store, -1);
        Some(taken)
    }

    #[inline]
    fn count_change(&self, store: &mut Store, growth: i64) {
        store.resident_growth += growth;
        store.housekeeping.tail_changes += u64::from(self.tier == Tier::Durable);
    }
}

impl<K: Key, V: Value> AnyMap for PagedMap<K, V> {
    fn tier(&self) -> Tier {
        self.tier
    }

    fn shed(&mut self, store: &mut Store) {
        store.filled_maps += i64::from(!self.is_empty());
        self.root.shed(store, self.tier);
    }

    fn save(&mut self, store: &mut Store) -> SavedMap {
        self.root.save(store, self.tier);
        SavedMap { len: self.root.len, earliest_ms: self.root.earliest_ms, root: self.root.saved }
    }

    fn restore(&mut self, saved: SavedMap) {
        self.root = Slot::saved(saved);
    }

    fn prune(&mut self, store: &mut Store) -> Vec<Error> {
        let mut errors = Vec::new();
        self.root.prune(store, &mut errors);
        errors
    }

    fn weigh(&self, store: &mut Store) -> u64 {
        let mut own_bytes = 0;
        let page_bytes = self.for_each(store, |_, _, value| {
            own_bytes +=
                value.reference().filter(|(_, is_shared)| !is_shared).map_or(0, |(own, _)| own.bytes());
        });
        page_bytes + own_bytes
    }

    fn pop_reference(&mut self, store: &mut Store) -> Option<Option<(Location, bool)>> {
        self.pop_first(store).map(|(_, value)| value.reference())
    }
}
