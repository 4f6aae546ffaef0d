//! Things by id. One message asks for the same queue or client many times, so the last answer is kept.

use std::cell::Cell;
use std::hash::Hash;
use std::ops::{Deref, DerefMut, Index};

type Map<K, V> = indexmap::IndexMap<K, V, foldhash::fast::FixedState>;

pub(crate) struct Registry<K, V> {
    map: Map<K, V>,
    /// Only a guess, so no change to the map can make it wrong.
    last_index: Cell<usize>,
}

impl<K: Hash + Eq, V> Registry<K, V> {
    #[inline]
    pub fn get(&self, id: &K) -> Option<&V> {
        self.find(id).map(|index| &self.map[index])
    }

    #[inline]
    pub fn get_mut(&mut self, id: &K) -> Option<&mut V> {
        self.find(id).map(|index| &mut self.map[index])
    }

    pub fn remove(&mut self, id: &K) -> Option<V> {
        self.map.swap_remove(id)
    }

    #[inline]
    fn find(&self, id: &K) -> Option<usize> {
        match self.map.get_index(self.last_index.get()) {
            Some((last, _)) if last == id => Some(self.last_index.get()),
            _ => self.search(id),
        }
    }

    #[inline(never)]
    fn search(&self, id: &K) -> Option<usize> {
        self.map.get_index_of(id).inspect(|index| self.last_index.set(*index))
    }
}

impl<K: Hash + Eq, V> Index<&K> for Registry<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: &K) -> &V {
        self.get(id).expect("the id is in use")
    }
}

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self { map: Map::default(), last_index: Cell::new(0) }
    }
}

impl<K, V> Deref for Registry<K, V> {
    type Target = Map<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

impl<K, V> DerefMut for Registry<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.map
    }
}
