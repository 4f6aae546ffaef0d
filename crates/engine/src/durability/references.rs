//! When a message's record is released: with the last entry that refers to it.

use plaitmq_store::{AnyMap, Location, Store};

use crate::durability::tiers::Tiers;

#[derive(Default)]
pub(crate) struct References {
    /// How many entries refer to each record that went to more than one place.
    pub shared: Tiers<Location, u32>,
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

    /// Removes up to `limit` of a map's entries, and returns how many.
    pub fn release_from(&mut self, store: &mut Store, map: &mut dyn AnyMap, limit: usize) -> usize {
        let mut count = 0;
        while count < limit
            && let Some(reference) = map.pop_reference(store)
        {
            reference.into_iter().for_each(|(location, is_shared)| self.release(store, location, is_shared));
            count += 1;
        }
        count
    }
}
