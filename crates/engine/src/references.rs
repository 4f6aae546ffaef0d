//! When a message's record is released: with the last entry that refers to it.

use plaitmq_store::{Location, PagedMap, Store};

use crate::messages::{Entry, Rank};
use crate::tiers::Tiers;
use crate::units::Chains;

#[derive(Default)]
pub(crate) struct References {
    /// How many entries refer to each record that went to more than one place.
    pub shared: Tiers<Location, u32>,
    /// What purged and deleted queues held. It is released bit by bit, to stall nobody.
    pub entries: Vec<PagedMap<Rank, Entry>>,
    pub chains: Vec<Chains>,
}

pub(crate) enum Discarded {
    Entries(PagedMap<Rank, Entry>),
    Chains(Chains),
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

    pub fn discard(&mut self, maps: impl IntoIterator<Item = Discarded>) {
        for map in maps {
            match map {
                Discarded::Entries(map) => self.entries.extend((!map.is_empty()).then_some(map)),
                Discarded::Chains(map) => self.chains.extend((!map.is_empty()).then_some(map)),
            }
        }
    }

    pub fn has_discarded(&self) -> bool {
        !(self.entries.is_empty() && self.chains.is_empty())
    }

    /// Releases up to `limit` discarded entries.
    pub fn sweep(&mut self, store: &mut Store, limit: usize) {
        for _ in 0..limit {
            if let Some(map) = self.entries.last_mut() {
                match map.pop_first(store) {
                    Some((_, entry)) => self.release(store, entry.location, entry.is_shared),
                    None => _ = self.entries.pop(),
                }
            } else if let Some(map) = self.chains.last_mut() {
                if map.pop_first(store).is_none() {
                    self.chains.pop();
                }
            } else {
                return;
            }
        }
    }

    pub fn shed(&mut self, store: &mut Store) {
        self.shared.shed(store);
        self.entries.iter_mut().for_each(|map| map.shed(store));
        self.chains.iter_mut().for_each(|map| map.shed(store));
    }
}
