//! An ordered map for keys that mostly leave in the order in which they came, as deliveries do.
//!
//! Such keys are written and read side by side. That matters because a delivery often begins on one
//! core and ends on another, where each line of a hash table would be fetched by itself.

use std::collections::VecDeque;
use std::ops::{Bound, Index, RangeBounds};

const PAGE_ENTRIES: usize = 64;

pub(crate) struct FifoMap<K, V> {
    /// In order, and none is empty.
    pages: VecDeque<VecDeque<(K, V)>>,
    len: usize,
}

impl<K, V> Default for FifoMap<K, V> {
    fn default() -> Self {
        Self { pages: VecDeque::new(), len: 0 }
    }
}

impl<K: Ord + Copy, V> FifoMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        let (page, index) = self.first_from(Bound::Included(key))?;
        let (found, value) = &self.pages[page][index];
        (found == key).then_some(value)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    /// The key must be new.
    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) {
        debug_assert!(!self.contains_key(&key));
        self.len += 1;
        match self.pages.back_mut() {
            Some(last) if last.len() < PAGE_ENTRIES && last[last.len() - 1].0 < key => {
                last.push_back((key, value))
            }
            _ => self.insert_anywhere(key, value),
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.remove_first_in(&(*key..=*key)).map(|(_, value)| value)
    }

    /// Removes the entries of a range as they are read.
    pub fn drain(&mut self, keys: impl RangeBounds<K>) -> impl Iterator<Item = (K, V)> {
        std::iter::from_fn(move || self.remove_first_in(&keys))
    }

    pub fn range_mut(&mut self, keys: impl RangeBounds<K>) -> impl Iterator<Item = &mut V> {
        let (page, index) = self.first_from(keys.start_bound()).unwrap_or((self.pages.len(), 0));
        let entries = self.pages.range_mut(page..).flatten().skip(index);
        entries.map_while(move |(key, value)| keys.contains(key).then_some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.pages.iter().flatten().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// The page and index of the lowest key within a bound.
    #[inline]
    fn first_from(&self, start: Bound<&K>) -> Option<(usize, usize)> {
        let is_below = |(key, _): &(K, V)| !(start, Bound::Unbounded).contains(key);
        if !is_below(&self.pages.front()?[0]) {
            return Some((0, 0));
        }
        let page = self.pages.partition_point(|entries| is_below(&entries[entries.len() - 1]));
        let entries = self.pages.get(page)?;
        Some((page, if is_below(&entries[0]) { entries.partition_point(is_below) } else { 0 }))
    }

    fn insert_anywhere(&mut self, key: K, value: V) {
        let (page, index) = self.first_from(Bound::Included(&key)).unwrap_or((self.pages.len(), 0));
        let has_room = |page: usize| self.pages.get(page).is_some_and(|entries| entries.len() < PAGE_ENTRIES);
        if index == 0 && page > 0 && has_room(page - 1) {
            self.pages[page - 1].push_back((key, value));
        } else if has_room(page) {
            self.pages[page].insert(index, (key, value));
        } else if index == 0 {
            let mut entries = VecDeque::with_capacity(self.len.min(PAGE_ENTRIES));
            entries.push_back((key, value));
            self.pages.insert(page, entries);
        } else {
            let later = self.pages[page].split_off(PAGE_ENTRIES / 2);
            self.pages.insert(page + 1, later);
            self.insert_anywhere(key, value);
        }
    }

    #[inline(always)]
    fn remove_first_in(&mut self, keys: &impl RangeBounds<K>) -> Option<(K, V)> {
        let (page, index) = self.first_from(keys.start_bound())?;
        let entries = &mut self.pages[page];
        if !keys.contains(&entries[index].0) {
            return None;
        }
        let entry = if index == 0 { entries.pop_front() } else { entries.remove(index) };
        self.len -= 1;
        if entries.is_empty() {
            self.pages.remove(page);
        } else if page > 0 && entries.len() * 8 <= entries.capacity() {
            // What is left may stay for long.
            entries.shrink_to_fit();
        }
        entry
    }
}

impl<K: Ord + Copy, V> Index<&K> for FifoMap<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_b_tree(steps in prop::collection::vec((0..4u8, 0..1000u32, 0..200u32, 1..9usize), 0..40)) {
            let (mut map, mut model) = (FifoMap::default(), BTreeMap::new());
            for (kind, start, length, stride) in steps {
                let range = start..start + length;
                let mut keys = Vec::from_iter(range.clone().step_by(stride));
                match kind {
                    0 | 1 => {
                        keys.retain(|key| !model.contains_key(key));
                        keys.sort_by_key(|key| if kind == 0 { *key } else { !key });
                        keys.iter().for_each(|key| map.insert(*key, !key));
                        model.extend(keys.iter().map(|key| (*key, !key)));
                    }
                    2 => keys.iter().for_each(|key| assert_eq!(map.remove(key), model.remove(key))),
                    _ => prop_assert!(map.drain(range.clone()).eq(model.extract_if(range.clone(), |_, _| true))),
                }
                prop_assert!(map.iter().eq(&model) && map.len() == model.len());
                prop_assert!(map.range_mut(start / 2..start).eq(model.range_mut(start / 2..start).map(|(_, value)| value)));
                prop_assert_eq!(map.get(&start), model.get(&start));
            }
        }
    }

    #[test]
    fn pages_stay_few_whatever_the_order() {
        let orders: [fn(u32) -> u32; 3] = [|n| n, |n| !n, |n| n.wrapping_mul(0x9E37_79B9)];
        for order in orders {
            let mut map = FifoMap::default();
            (0..10_000).for_each(|n| map.insert(order(n), ()));
            assert!(map.pages.len() < 10_000 / (PAGE_ENTRIES / 4));
        }
    }

    #[test]
    fn entries_that_stay_behind_keep_little_memory() {
        let mut map = FifoMap::default();
        (0..10_000).for_each(|key| map.insert(key, ()));
        (0..10_000).filter(|key| key % 100 > 0).for_each(|key| _ = map.remove(&key));
        assert!(map.pages.iter().map(VecDeque::capacity).sum::<usize>() < 10 * map.len());
    }
}
