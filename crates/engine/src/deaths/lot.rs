//! Parking: how a message leaves its queue for somewhere else.
//!
//! It is first *parked*, which needs only its entry. Then, with its record in memory, one atomic
//! write takes it from there and stores it where it is routed. One with nowhere to go just stays
//! parked, so at no moment is it in two places or in none.

use std::sync::Arc;

use bytes::Bytes;
use plaitmq_message::Cause;
use plaitmq_store::{Location, Record, SavedMap, Store, Tier, Value};
use serde::{Deserialize, Serialize};

use crate::deaths::graves::{Grave, Graves};
use crate::durability::errand::{Errand, Purpose};
use crate::durability::fact::{Fact, stored_message};
use crate::durability::tiers::Tiers;
use crate::queues::entry::{Entry, Rank};
use crate::{Engine, QueueId, QueueSettings, Site, Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Dead(Cause),
    /// It was withheld until now.
    Due,
    /// It was withheld by a prepared transaction.
    Committed,
}

/// A site's parked messages, which outlive its queue.
#[derive(Default)]
pub(crate) struct Lot {
    /// In the order of parking.
    pub messages: Tiers<u64, Parked>,
    /// Those from this key on have yet to be routed.
    pub untried_from: u64,
    /// These two are by tier.
    pub graves: [Graves; 2],
    pub record_bytes: [u64; 2],
    /// Those of a queue that has gone, whose dead letters are still on their way.
    pub last_settings: Option<Arc<QueueSettings>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedLot {
    pub maps: Vec<SavedMap>,
    untried_from: u64,
    graves: Graves,
    record_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub entry: Entry,
    pub reason: Reason,
    pub wall_ms: u64,
    pub note: Bytes,
}

impl Value for Parked {
    fn reference(&self) -> Option<(Location, bool)> {
        self.entry.reference()
    }
}

impl Lot {
    pub fn add(&mut self, store: &mut Store, key: u64, mut parked: Parked, grave: Option<Grave>) {
        let tier = parked.entry.tier();
        parked.entry.grave = grave.map(|grave| self.graves[tier as usize].add(grave));
        self.record_bytes[tier as usize] += parked.entry.location.bytes();
        self.messages[tier].insert(store, key, parked);
    }

    pub fn remove(&mut self, store: &mut Store, key: u64) -> Option<(Parked, Option<Grave>)> {
        let parked = self.messages.remove(store, key)?;
        let tier = parked.entry.tier() as usize;
        self.record_bytes[tier] -= parked.entry.location.bytes();
        let grave = parked.entry.grave.and_then(|id| self.graves[tier].remove(id));
        Some((parked, grave))
    }

    pub fn save(&mut self, store: &mut Store) -> SavedLot {
        SavedLot {
            maps: crate::durability::recovery::save_maps(self.messages.maps(), store),
            untried_from: self.untried_from,
            graves: self.graves[Tier::Durable as usize].clone(),
            record_bytes: self.record_bytes[Tier::Durable as usize],
        }
    }

    pub fn finish_restoring(&mut self, saved: SavedLot) {
        self.untried_from = saved.untried_from;
        self.graves[Tier::Durable as usize] = saved.graves;
        self.record_bytes[Tier::Durable as usize] = saved.record_bytes;
    }
}

impl Engine {
    /// `note` is added to the message's own.
    pub(crate) fn park(&mut self, queue: QueueId, rank: Rank, tier: Tier, reason: Reason, note: &[u8]) {
        let key = self.new_position();
        self.enact(tier, Fact::Parked { queue, rank, key, reason, wall_ms: self.now.wall_ms, note });
    }

    /// Routes up to `limit` parked messages that are in memory. The rest are left to errands.
    pub(crate) fn route_parked(&mut self, mut limit: usize) {
        while let Some(site) = self.turn.grown_lots.pop_first() {
            while let Some(lot) = self.lots.get_mut(&site)
                && let Some((key, parked)) = lot.messages.first_from(&mut self.store, lot.untried_from)
            {
                let record = self.store.record(parked.entry.location);
                if limit == 0 || !record.is_resident() || !self.store.can_rewrite() {
                    self.untried_lots.insert(site);
                    break;
                }
                self.try_route(&site, key, &record);
                limit -= 1;
            }
        }
    }

    pub(crate) fn has_untried_lot(&self) -> bool {
        !self.untried_lots.is_empty() && self.store.can_rewrite()
    }

    /// Lots take turns.
    pub(crate) fn routing_errand(&mut self) -> Option<Errand> {
        while self.has_untried_lot() {
            let later = self.untried_lots.iter().find(|site| Some(*site) > self.upkeep.last_errand.as_ref());
            let site = later.or(self.untried_lots.first())?.clone();
            let mut errand = Errand::new(Purpose::Route(site.clone()));
            if let Some(lot) = self.lots.get_mut(&site) {
                let mut from = lot.untried_from;
                while let Some((key, parked)) =
                    lot.messages.first_from(&mut self.store, from).filter(|_| !errand.is_full())
                {
                    errand.add(&mut self.store, key, &parked.entry);
                    from = key + 1;
                }
            }
            if !errand.is_empty() {
                self.upkeep.last_errand = Some(site);
                return Some(errand);
            }
            self.untried_lots.remove(&site);
        }
        None
    }

    pub(crate) fn try_route(&mut self, site: &Site, key: u64, record: &Record) {
        let Some(lot) = self.lots.get_mut(site).filter(|lot| key >= lot.untried_from) else { return };
        let Some(parked) = lot.messages.get(&mut self.store, key) else { return };
        lot.untried_from = key + 1;
        if !record.is_resident() {
            return;
        }
        let (mut stored, tier) = (stored_message(record), parked.entry.tier());
        let has_left = match parked.reason {
            Reason::Dead(cause) => {
                stored.message.is_durable |= tier == Tier::Durable;
                self.forward_dead_letter(site, cause, &parked, stored)
            }
            reason => self.release_withheld(site, reason, stored),
        };
        if has_left {
            self.enact(tier, Fact::Removed { site: site.clone(), spot: Spot::Parked(key), bin: None });
        }
    }

    pub(crate) fn apply_parked(
        &mut self,
        id: QueueId,
        rank: Rank,
        key: u64,
        reason: Reason,
        wall_ms: u64,
        note: &[u8],
    ) {
        self.last_position = self.last_position.max(key);
        let Some(item) = self.remove_message(id, rank) else { return };
        let queue = &self.queues[&id];
        let grave = match reason {
            Reason::Dead(cause) => {
                let (source, topic) = (queue.settings.source(), queue.settings.topic.as_deref());
                Some(Grave::new(source, &queue.site.name, topic, cause, wall_ms))
            }
            Reason::Due | Reason::Committed => None,
        };
        let note = [item.note.as_deref().unwrap_or_default(), note].concat().into();
        let parked = Parked { entry: item.entry, reason, wall_ms, note };
        self.lots.entry(queue.site.clone()).or_default().add(&mut self.store, key, parked, grave);
        self.turn.grown_lots.insert(queue.site.clone());
    }

    pub(crate) fn remove_parked(&mut self, site: &Site, key: u64) -> Option<(Parked, Option<Grave>)> {
        let lot = self.lots.get_mut(site)?;
        let removed = lot.remove(&mut self.store, key);
        if lot.messages.is_empty() {
            self.lots.remove(site);
        }
        removed
    }
}
