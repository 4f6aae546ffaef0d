//! One ordered collection kept as two paged maps, so that a restart drops the transient part by
//! forgetting it.

use std::ops::{Index, IndexMut};

use plaitmq_store::{AnyMap, Key, PagedMap, Store, Tier, Value};

pub(crate) struct Tiers<K, V>(pub [PagedMap<K, V>; 2]);

impl<K: Key, V: Value> Default for Tiers<K, V> {
    fn default() -> Self {
        Self(Tier::BOTH.map(PagedMap::new))
    }
}

impl<K: Key, V: Value> Tiers<K, V> {
    #[inline]
    pub fn len(&self) -> u64 {
        self.0[0].len() + self.0[1].len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn pop_first(&mut self, store: &mut Store) -> Option<(K, V)> {
        let [durable, transient] = &mut self.0;
        let is_durable_first = transient.is_empty()
            || durable
                .first(store)
                .is_some_and(|(key, _)| transient.first(store).is_some_and(|(other, _)| key < other));
        if is_durable_first { durable } else { transient }.pop_first(store)
    }

    pub fn first_from(&mut self, store: &mut Store, from: K) -> Option<(K, V)> {
        self.0.iter_mut().filter_map(|map| map.first_from(store, Some(from))).min_by_key(|(key, _)| *key)
    }

    pub fn remove(&mut self, store: &mut Store, key: K) -> Option<V> {
        self.0.iter_mut().find_map(|map| map.remove(store, key))
    }

    /// Up to `limit` entries from a key on, in order.
    pub fn list(&mut self, store: &mut Store, from: Option<K>, limit: usize) -> Vec<(K, V)> {
        let mut entries: Vec<_> = self.0.iter_mut().flat_map(|map| map.list(store, from, limit)).collect();
        entries.sort_by_key(|(key, _)| *key);
        entries.truncate(limit);
        entries
    }

    pub fn get(&mut self, store: &mut Store, key: K) -> Option<V> {
        self.0.iter_mut().find_map(|map| map.get(store, key))
    }

    #[inline]
    pub fn earliest_ms(&self) -> u64 {
        self.0[0].earliest_ms().min(self.0[1].earliest_ms())
    }

    pub fn maps(&mut self) -> impl Iterator<Item = &mut dyn AnyMap> {
        self.0.iter_mut().map(|map| map as &mut dyn AnyMap)
    }
}

impl<K, V> Index<Tier> for Tiers<K, V> {
    type Output = PagedMap<K, V>;

    #[inline]
    fn index(&self, tier: Tier) -> &Self::Output {
        &self.0[tier as usize]
    }
}

impl<K, V> IndexMut<Tier> for Tiers<K, V> {
    #[inline]
    fn index_mut(&mut self, tier: Tier) -> &mut Self::Output {
        &mut self.0[tier as usize]
    }
}
