//! An ordered map of any size in bounded memory: a copy-on-write B+tree whose pages are records.
//!
//! It is the one paging mechanism for everything that grows with a backlog. Pages in use, such as
//! the head and tail of a flowing queue, stay in memory. A page that is not there is read on the
//! spot, and its successor is requested ahead so that the next one is not waited for.
//!
//! Each page also knows the earliest due time below it, so timers need no index of their own: they
//! cost nothing to set or cancel, and are found wherever they are.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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

/// A page that is in memory, saved, or both. With neither, it is an empty leaf.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Slot<K, V> {
    /// Entries in and below the page.
    len: u64,
    /// None of them is due before this. Removals leave it too low, until a search corrects it.
    earliest_ms: u64,
    /// Cleared by any change to the page or below it.
    saved: Option<Location>,
    #[serde(skip)]
    page: Option<Box<Page<K, V>>>,
    #[serde(skip)]
    was_used: bool,
}

#[derive(Serialize, Deserialize)]
enum Page<K, V> {
    Leaf(VecDeque<(K, V)>),
    /// Each child but the first holds the keys from its own on; the first holds all below.
    Branch(VecDeque<(K, Slot<K, V>)>),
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

    #[inline]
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

    #[inline]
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

impl<K: Key, V: Value> Slot<K, V> {
    fn empty() -> Self {
        Self::saved(SavedMap { len: 0, earliest_ms: NEVER, root: None })
    }

    fn saved(map: SavedMap) -> Self {
        Self { len: map.len, earliest_ms: map.earliest_ms, saved: map.root, page: None, was_used: false }
    }

    fn resident(page: Page<K, V>) -> Self {
        let (len, earliest_ms) = match &page {
            Page::Leaf(entries) => {
                (entries.len() as u64, entries.iter().map(|(_, value)| value.due_ms()).min())
            }
            Page::Branch(children) => {
                let slots = || children.iter().map(|(_, child)| child);
                (slots().map(|child| child.len).sum(), slots().map(|child| child.earliest_ms).min())
            }
        };
        Self {
            len,
            earliest_ms: earliest_ms.unwrap_or(NEVER),
            saved: None,
            page: Some(Box::new(page)),
            was_used: true,
        }
    }

    #[inline]
    fn page(&mut self, store: &mut Store) -> &mut Page<K, V> {
        self.was_used = true;
        self.page.get_or_insert_with(|| Self::load(store, self.saved))
    }

    #[cold]
    fn load(store: &mut Store, saved: Option<Location>) -> Box<Page<K, V>> {
        let Some(location) = saved else { return Box::new(Page::Leaf(VecDeque::new())) };
        let page = store.load(location).unwrap_or_else(|error| panic!("{error}")).decode();
        store.resident_growth += match &page {
            Page::Leaf(entries) => entries.len() as i64,
            Page::Branch(children) => children.len() as i64,
        };
        Box::new(page)
    }

    /// Marks a resident page as changed.
    #[inline]
    fn touch(&mut self, store: &mut Store) {
        if let Some(stale) = self.saved.take() {
            store.release(stale);
        }
    }

    /// The usual insert needs no bookkeeping: a new last key, for a last page that has room.
    #[inline]
    fn can_append(&self, store: &Store, key: K) -> bool {
        let mut slot = self;
        loop {
            match slot.page.as_deref().filter(|_| slot.saved.is_none()) {
                Some(Page::Branch(children)) => slot = &children[children.len() - 1].1,
                Some(Page::Leaf(entries))
                    if entries.len() < store.limits.page_entries
                        && entries.back().is_none_or(|(last, _)| *last < key) =>
                {
                    return true;
                }
                _ => return false,
            }
        }
    }

    #[inline]
    fn append(&mut self, key: K, value: V) {
        let mut slot = self;
        loop {
            (slot.len, slot.earliest_ms, slot.was_used) =
                (slot.len + 1, slot.earliest_ms.min(value.due_ms()), true);
            match slot.page.as_deref_mut().expect("just seen") {
                Page::Branch(children) => slot = &mut children.back_mut().expect("just seen").1,
                Page::Leaf(entries) => break entries.push_back((key, value)),
            }
        }
    }

    /// Returns the replaced value, and the new right sibling if the page had to split.
    fn insert(&mut self, store: &mut Store, key: K, value: V) -> (Option<V>, Option<(K, Self)>) {
        let (capacity, due_ms) = (store.limits.page_entries, value.due_ms());
        let (replaced, right) = match self.page(store) {
            Page::Leaf(entries) => {
                let index = count_up_to(entries, key);
                match index.checked_sub(1).map(|before| &mut entries[before]) {
                    Some((found, old)) if *found == key => (Some(std::mem::replace(old, value)), None),
                    _ => (
                        None,
                        insert_or_split(entries, index, (key, value), capacity)
                            .map(|right| (right[0].0, Page::Leaf(right))),
                    ),
                }
            }
            Page::Branch(children) => {
                let index = child_index(children, Some(key));
                let (replaced, split) = children[index].1.insert(store, key, value);
                let right = split.and_then(|child| insert_or_split(children, index + 1, child, capacity));
                (replaced, right.map(|right| (right[0].0, Page::Branch(right))))
            }
        };
        let right = right.map(|(key, page)| (key, Self::resident(page)));
        self.touch(store);
        self.earliest_ms = self.earliest_ms.min(due_ms);
        self.len =
            self.len + u64::from(replaced.is_none()) - right.as_ref().map_or(0, |(_, right)| right.len);
        (replaced, right)
    }

    /// Removes a key's entry, or the first. Emptied pages go; thin ones stay, as they save thinly.
    fn take(&mut self, store: &mut Store, key: Option<K>) -> Option<(K, V)> {
        let taken = match self.page(store) {
            Page::Leaf(entries) => match key {
                None => entries.pop_front()?,
                Some(key) => entries.remove(entries.binary_search_by_key(&key, |(found, _)| *found).ok()?)?,
            },
            Page::Branch(children) => {
                let index = child_index(children, key);
                let taken = child(store, children, index).take(store, key)?;
                if children[index].1.len == 0 {
                    children.remove(index);
                }
                taken
            }
        };
        self.touch(store);
        self.len -= 1;
        Some(taken)
    }

    fn scan<T>(
        &mut self,
        store: &mut Store,
        from: Option<K>,
        visit: &mut impl FnMut(K, V) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        match self.page(store) {
            Page::Leaf(entries) => {
                let first = from.map_or(0, |from| entries.partition_point(|(key, _)| *key < from));
                entries.range(first..).try_for_each(|(key, value)| visit(*key, value.clone()))
            }
            Page::Branch(children) => (child_index(children, from)..children.len())
                .try_for_each(|index| child(store, children, index).scan(store, from, visit)),
        }
    }

    /// Follows the earliest due times down to an entry, and corrects those that were too low.
    ///
    /// None is due before `floor_ms`, whatever a page that was read back may say.
    fn seek_earliest(&mut self, store: &mut Store, floor_ms: u64) -> (K, V) {
        const NOT_EMPTY: &str = "a page holds something";
        let (entry, earliest_ms) = match self.page(store) {
            Page::Leaf(entries) => {
                let entry = entries.iter().min_by_key(|(_, value)| value.due_ms()).expect(NOT_EMPTY);
                (entry.clone(), entry.1.due_ms())
            }
            Page::Branch(children) => {
                let (_, child) = children
                    .iter_mut()
                    .min_by_key(|(_, child)| child.earliest_ms.max(floor_ms))
                    .expect(NOT_EMPTY);
                let entry = child.seek_earliest(store, floor_ms);
                (entry, children.iter().map(|(_, child)| child.earliest_ms).min().expect(NOT_EMPTY))
            }
        };
        self.earliest_ms = self.earliest_ms.max(earliest_ms);
        entry
    }

    fn shed(&mut self, store: &mut Store, tier: Tier) {
        if !std::mem::take(&mut self.was_used) {
            self.save(store, tier);
            self.page = None;
        } else if let Some(Page::Branch(children)) = self.page.as_deref_mut() {
            children.iter_mut().for_each(|(_, child)| child.shed(store, tier));
        }
    }

    fn save(&mut self, store: &mut Store, tier: Tier) {
        if self.saved.is_none()
            && self.len > 0
            && let Some(page) = self.page.as_deref_mut()
        {
            if let Page::Branch(children) = page {
                children.iter_mut().for_each(|(_, child)| child.save(store, tier));
            }
            self.saved = Some(store.append_page(tier, page));
        }
    }

    fn for_each(&self, store: &mut Store, visit: &mut impl FnMut(&mut Store, K, V)) -> u64 {
        let loaded = self.page.is_none().then(|| Self::load(store, self.saved));
        let mut bytes = self.saved.map_or(0, Location::bytes);
        match self.page.as_deref().or(loaded.as_deref()).expect("one or the other") {
            Page::Leaf(entries) => entries.iter().for_each(|(key, value)| visit(store, *key, value.clone())),
            Page::Branch(children) => {
                children.iter().for_each(|(_, child)| bytes += child.for_each(store, visit))
            }
        }
        bytes
    }

    fn prune(&mut self, store: &mut Store, errors: &mut Vec<Error>) {
        let Some(location) = self.saved else { return };
        let mut children = match store.load(location).map(|record| record.decode::<Page<K, V>>()) {
            Ok(Page::Leaf(_)) => return,
            Ok(Page::Branch(children)) => children,
            Err(error) => {
                errors.push(error);
                Default::default()
            }
        };
        children.iter_mut().for_each(|(_, child)| child.prune(store, errors));
        children.retain(|(_, child)| child.len > 0);
        let pruned = if children.is_empty() { Self::empty() } else { Self::resident(Page::Branch(children)) };
        if pruned.len < self.len {
            *self = pruned;
        }
    }
}

/// How many items have a key up to `key`. Most often all do.
#[inline]
fn count_up_to<K: Ord, T>(items: &VecDeque<(K, T)>, key: K) -> usize {
    match items.back() {
        Some((last, _)) if *last > key => items.partition_point(|(found, _)| *found <= key),
        _ => items.len(),
    }
}

#[inline]
fn child_index<K: Ord + Copy, T>(children: &VecDeque<(K, T)>, key: Option<K>) -> usize {
    let Some(key) = key else { return 0 };
    // The first child's key means nothing, and may be out of order.
    let (mut low, mut high) = (0, children.len() - 1);
    if children[high].0 <= key {
        return high;
    }
    while high - low > 1 {
        let middle = low.midpoint(high);
        if children[middle].0 <= key { low = middle } else { high = middle }
    }
    low
}

/// A child that is about to be read. Reads mostly go forward, so a miss predicts the next.
#[inline]
fn child<'a, K, V>(
    store: &mut Store,
    children: &'a mut VecDeque<(K, Slot<K, V>)>,
    index: usize,
) -> &'a mut Slot<K, V> {
    if children[index].1.page.is_none()
        && let Some((_, Slot { page: None, saved: Some(next), .. })) = children.get(index + 1)
    {
        store.read_ahead(*next);
    }
    &mut children[index].1
}

/// Splitting at the new item leaves full pages behind each run of rising keys.
#[inline]
fn insert_or_split<T>(
    items: &mut VecDeque<T>,
    index: usize,
    item: T,
    capacity: usize,
) -> Option<VecDeque<T>> {
    if index == items.len() && index < capacity {
        items.push_back(item);
        return None;
    }
    if index == items.len() {
        let mut right = VecDeque::with_capacity(capacity);
        right.push_back(item);
        return Some(right);
    }
    let right = (items.len() >= capacity).then(|| items.split_off(index));
    items.insert(index, item);
    right
}
