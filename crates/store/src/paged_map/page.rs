//! The tree's pages: loading, changing, splitting and saving them.

use super::{Key, NEVER, SavedMap, Value};
use crate::{Error, Location, Store, Tier};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::ops::ControlFlow;

/// A page that is in memory, saved, or both. With neither, it is an empty leaf.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Slot<K, V> {
    /// Entries in and below the page.
    pub len: u64,
    /// None of them is due before this. Removals leave it too low, until a search corrects it.
    pub earliest_ms: u64,
    /// Cleared by any change to the page or below it.
    pub saved: Option<Location>,
    #[serde(skip)]
    pub page: Option<Box<Page<K, V>>>,
    #[serde(skip)]
    was_used: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Page<K, V> {
    Leaf(VecDeque<(K, V)>),
    /// Each child but the first holds the keys from its own on; the first holds all below.
    Branch(VecDeque<(K, Slot<K, V>)>),
}

impl<K: Key, V: Value> Slot<K, V> {
    pub fn empty() -> Self {
        Self::saved(SavedMap { len: 0, earliest_ms: NEVER, root: None })
    }

    pub fn saved(map: SavedMap) -> Self {
        Self { len: map.len, earliest_ms: map.earliest_ms, saved: map.root, page: None, was_used: false }
    }

    pub fn resident(page: Page<K, V>) -> Self {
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
    pub fn page(&mut self, store: &mut Store) -> &mut Page<K, V> {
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
    pub fn touch(&mut self, store: &mut Store) {
        if let Some(stale) = self.saved.take() {
            store.release(stale);
        }
    }

    /// The usual insert needs no bookkeeping: a new last key of a page that has room.
    #[inline]
    pub fn can_append(&self, store: &Store, key: K) -> bool {
        let mut slot = self;
        loop {
            match slot.page.as_deref().filter(|_| slot.saved.is_none()) {
                Some(Page::Branch(children)) => slot = &children[child_index(children, Some(key))].1,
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
    pub fn append(&mut self, key: K, value: V) {
        let mut slot = self;
        loop {
            (slot.len, slot.earliest_ms, slot.was_used) =
                (slot.len + 1, slot.earliest_ms.min(value.due_ms()), true);
            match slot.page.as_deref_mut().expect("just seen") {
                Page::Branch(children) => {
                    let index = child_index(children, Some(key));
                    slot = &mut children[index].1;
                }
                Page::Leaf(entries) => break entries.push_back((key, value)),
            }
        }
    }

    /// Returns the replaced value, and the new right sibling if the page had to split.
    pub fn insert(&mut self, store: &mut Store, key: K, value: V) -> (Option<V>, Option<(K, Self)>) {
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
    pub fn take(&mut self, store: &mut Store, key: Option<K>) -> Option<(K, V)> {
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

    pub fn scan<T>(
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
    pub fn seek_earliest(&mut self, store: &mut Store, floor_ms: u64) -> (K, V) {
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

    pub fn shed(&mut self, store: &mut Store, tier: Tier) {
        if !std::mem::take(&mut self.was_used) {
            self.save(store, tier);
            self.page = None;
        } else if let Some(Page::Branch(children)) = self.page.as_deref_mut() {
            children.iter_mut().for_each(|(_, child)| child.shed(store, tier));
        }
    }

    pub fn save(&mut self, store: &mut Store, tier: Tier) {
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

    pub fn for_each(&self, store: &mut Store, visit: &mut impl FnMut(&mut Store, K, V)) -> u64 {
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

    pub fn prune(&mut self, store: &mut Store, errors: &mut Vec<Error>) {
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
pub fn child_index<K: Ord + Copy, T>(children: &VecDeque<(K, T)>, key: Option<K>) -> usize {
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
