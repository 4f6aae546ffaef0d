//! When a message's record is released: with the last entry that refers to it.

use plaitmq_store::{Location, PagedMap, Store};

use crate::queue::{Entry, Rank, Tiers};

#[derive(Default)]
pub(crate) struct References {
    /// How many entries refer to each record that went to more than one place.
    pub shared: Tiers<Location, u32>,
    /// What purged and deleted queues held. It is released bit by bit, to stall nobody.
    pub discarded: Vec<PagedMap<Rank, Entry>>,
}

impl References {
    #[inline]
    pub fn release(&mut self, store: &mut Store, location: Location, is_shared: bool) {
        if is_shared {
            let counts = &mut self.shared[location.tier()];
            // Only a repair can lack a count, and then it must keep the record.
            let Some(count) = counts.get(store, location) else { return };
            if count > 1 {
                counts.insert(store, location, count - 1);
                return;
            }
            counts.remove(store, location);
        }
        store.release(location);
    }

    pub fn discard(&mut self, entries: Tiers<Rank, Entry>) {
        self.discarded.extend(entries.into_maps().into_iter().filter(|map| !map.is_empty()));
    }

    /// Releases up to `limit` discarded entries.
    pub fn sweep(&mut self, store: &mut Store, limit: usize) {
        for _ in 0..limit {
            let Some(map) = self.discarded.last_mut() else { return };
            match map.pop_first(store) {
                Some((_, entry)) => self.release(store, entry.location, entry.is_shared),
                None => drop(self.discarded.pop()),
            }
        }
    }
}
