//! Dead letters, and delayed messages whose time has come.
//!
//! Either is first *parked*, which needs only its entry. Then, with its record in memory, one
//! atomic write takes it from there and stores it where it is routed. A dead letter with nowhere
//! to go just stays parked, so at no moment is it in two places or in none.

use std::borrow::Cow;
use std::sync::Arc;

use plaitmq_message::{Attribute, Attributes, Cause, Death, Message, Stored};
use plaitmq_store::{Files, Record, Tier, Value};
use serde::{Deserialize, Serialize};

use crate::fact::{Fact, stored_message};
use crate::messages::{Entry, Rank};
use crate::tiers::Tiers;
use crate::{DropReason, Engine, HostId, Overflow, QueueId, QueueSettings};

const ERRAND_MESSAGES_MAX: usize = 512;
const ERRAND_BYTES_MAX: u64 = 2 << 20;

/// Parked messages are kept by the name of their queue, which they outlive.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LotName {
    pub host: HostId,
    /// `None` for delayed messages.
    pub queue: Option<Arc<str>>,
}

#[derive(Default)]
pub(crate) struct Lot {
    /// In the order of parking.
    pub messages: Tiers<u64, Parked>,
    /// Those from this key on have yet to be routed.
    pub untried_from: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub entry: Entry,
    pub cause: Cause,
}

impl Value for Parked {}

/// Parked messages to read from disk, away from the engine, so that they can be routed.
pub struct Errand {
    lot: LotName,
    messages: Vec<(u64, Record)>,
}

impl Errand {
    /// Says whether all were readable. One that is not stays parked.
    pub fn load(&mut self, files: &Files) -> bool {
        if files.load(self.messages.iter_mut().map(|(_, record)| record)).is_ok() {
            return true;
        }
        // One by one, so that the readable ones still go on.
        let errors = self.messages.iter_mut().filter_map(|(_, record)| files.load([record]).err());
        errors.for_each(|error| tracing::error!("a message stays parked: {error}"));
        false
    }
}

impl Engine {
    /// Takes a message out of its queue. It is dropped only if that is what the queue's settings
    /// ask for: a cause that its owner chose, and no dead-letter exchange.
    pub(crate) fn kill(&mut self, queue: QueueId, rank: Rank, tier: Tier, cause: Cause) {
        let is_wanted =
            self.queues[&queue].settings.dead_letter_exchange.is_some() || self.is_delay_queue(queue);
        let reason = match cause {
            Cause::Rejected => DropReason::Rejected,
            Cause::Expired => DropReason::Expired,
            Cause::LengthLimit => DropReason::LengthLimit,
            Cause::DeliveryLimit => return self.park(queue, rank, tier, cause),
        };
        if is_wanted {
            return self.park(queue, rank, tier, cause);
        }
        self.enact(tier, Fact::Settled(Cow::Borrowed(&[(queue, rank)])));
        self.count_drops(reason, 1);
    }

    pub(crate) fn park(&mut self, queue: QueueId, rank: Rank, tier: Tier, cause: Cause) {
        let key = self.new_position();
        self.enact(tier, Fact::Parked { queue, rank, key, cause });
    }

    pub(crate) fn lot_name(&self, id: QueueId) -> LotName {
        let queue = &self.queues[&id];
        LotName { host: queue.host, queue: (!self.is_delay_queue(id)).then(|| queue.name.clone()) }
    }

    /// Routes up to `limit` parked messages that are in memory. The rest are left to errands.
    pub(crate) fn route_parked(&mut self, mut limit: usize) {
        while let Some(name) = self.turn.grown_lots.pop_first() {
            while let Some(lot) = self.lots.get_mut(&name)
                && let Some((key, parked)) = lot.messages.first_from(&mut self.store, lot.untried_from)
            {
                let record = self.store.record(parked.entry.location);
                if limit == 0 || !record.is_resident() || !self.store.can_rewrite() {
                    self.untried_lots.insert(name);
                    break;
                }
                self.try_route(&name, key, &record);
                limit -= 1;
            }
        }
    }

    pub(crate) fn has_errand(&self) -> bool {
        !self.untried_lots.is_empty() && self.store.can_rewrite()
    }

    /// Load it, and pass it to [`Engine::finish_errand`]. Lots take turns.
    pub fn next_errand(&mut self) -> Option<Errand> {
        while self.has_errand() {
            let later = self.untried_lots.iter().find(|name| Some(*name) > self.upkeep.last_errand.as_ref());
            let name = later.or(self.untried_lots.first())?.clone();
            let untried = self
                .lots
                .get_mut(&name)
                .map(|lot| lot.messages.list(&mut self.store, Some(lot.untried_from), ERRAND_MESSAGES_MAX));
            let (mut messages, mut bytes) = (Vec::new(), 0);
            for (key, Parked { entry, .. }) in untried.into_iter().flatten() {
                if bytes < ERRAND_BYTES_MAX {
                    messages.push((key, self.store.record(entry.location)));
                    bytes += entry.location.bytes();
                }
            }
            if !messages.is_empty() {
                self.upkeep.last_errand = Some(name.clone());
                return Some(Errand { lot: name, messages });
            }
            self.untried_lots.remove(&name);
        }
        None
    }

    pub fn finish_errand(&mut self, errand: Errand) {
        for (key, record) in &errand.messages {
            self.try_route(&errand.lot, *key, record);
        }
    }

    fn try_route(&mut self, name: &LotName, key: u64, record: &Record) {
        let Some(lot) = self.lots.get_mut(name).filter(|lot| key >= lot.untried_from) else { return };
        let Some((_, parked)) =
            lot.messages.first_from(&mut self.store, key).filter(|(found, _)| *found == key)
        else {
            return;
        };
        lot.untried_from = key + 1;
        if !record.is_resident() {
            return;
        }
        let (mut stored, tier) = (stored_message(record), parked.entry.location.tier());
        stored.message.is_durable |= tier == Tier::Durable;
        let has_left = match &name.queue {
            Some(queue) => self.forward_dead_letter(name.host, queue, parked.cause, stored),
            None => self.release_delayed(name.host, stored),
        };
        if has_left {
            self.enact(tier, Fact::Unparked { lot: name.clone(), key });
        }
    }

    /// Says whether some queue took it.
    fn forward_dead_letter(&mut self, host: HostId, queue: &str, cause: Cause, stored: Stored<'_>) -> bool {
        let Some(settings) = self.find_queue(host, queue).map(|id| self.queues[&id].settings.clone()) else {
            return false;
        };
        let Some(exchange_name) = settings.dead_letter_exchange.as_deref() else { return false };
        let Some(exchange) = self.find_exchange(host, exchange_name) else { return false };
        let attributes = attributes_after_death(&stored.message, queue, &settings, cause, self.now.wall_ms);
        let routing_key = settings.dead_letter_key.as_deref().unwrap_or(stored.message.routing_key);
        let message = Message {
            exchange: exchange_name,
            routing_key,
            attributes: Attributes::new(&attributes),
            ..stored.message
        };

        let mut route = self.route(exchange, &message);
        // With no rejection in it, a cycle would go round for ever by itself.
        let cycle: Vec<_> = message
            .attributes
            .deaths()
            .take_while(|death| death.cause != Cause::Rejected)
            .map(|death| death.queue)
            .collect();
        route.queues.retain(|id| !cycle.contains(&&*self.queues[id].name) && !self.refuses(*id, &message));
        let is_routed = !route.is_empty();
        self.place(route, Some(stored.handle), &message);
        is_routed
    }

    /// Like any publish, it is dropped if nothing is bound for it. But its sender cannot be told of
    /// a full queue any more, so then it stays parked.
    fn release_delayed(&mut self, host: HostId, stored: Stored<'_>) -> bool {
        let exchange = stored.message.attributes.delayed_by().and_then(|name| self.find_exchange(host, name));
        let mut route = match exchange {
            Some(exchange) => self.route(exchange, &stored.message),
            None => self.empty_route(),
        };
        let was_routed = !route.is_empty();
        self.count_drops(DropReason::Unroutable, u64::from(!was_routed));
        route.queues.retain(|id| !self.refuses(*id, &stored.message));
        let is_refused = was_routed && route.is_empty();
        self.place(route, Some(stored.handle), &stored.message);
        !is_refused
    }

    fn refuses(&self, id: QueueId, message: &Message<'_>) -> bool {
        let queue = &self.queues[&id];
        queue.settings.overflow != Overflow::DropLeastUrgent
            && queue.overflows_with(1, message.body.len() as u64)
    }

    pub(crate) fn apply_parked(&mut self, id: QueueId, rank: Rank, key: u64, cause: Cause) {
        self.last_position = self.last_position.max(key);
        let Some(entry) = self.remove_message(id, rank) else { return };
        let name = self.lot_name(id);
        self.lots.entry(name.clone()).or_default().messages[entry.location.tier()].insert(
            &mut self.store,
            key,
            Parked { entry, cause },
        );
        self.turn.grown_lots.insert(name);
    }

    pub(crate) fn apply_unparked(&mut self, name: &LotName, key: u64) {
        let Some(lot) = self.lots.get_mut(name) else { return };
        if let Some(Parked { entry, .. }) = lot.messages.remove(&mut self.store, key) {
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
        if lot.messages.is_empty() {
            self.lots.remove(name);
        }
    }
}

/// The death comes first, and the time to live ends with it.
fn attributes_after_death(
    message: &Message<'_>,
    queue: &str,
    settings: &QueueSettings,
    cause: Cause,
    wall_ms: u64,
) -> Vec<u8> {
    let is_repeat = |death: &Death<'_>| (death.queue, death.cause) == (queue, cause);
    let mut death = message.attributes.deaths().find(is_repeat).unwrap_or_else(|| {
        let open_keys = message.attributes.iter().filter_map(|attribute| match attribute {
            Attribute::FurtherKey { key, is_blind: false } => Some(key),
            _ => None,
        });
        Death {
            queue,
            cause,
            count: 0,
            is_first: message.attributes.deaths().next().is_none(),
            wall_ms,
            exchange: message.exchange,
            routing_keys: [message.routing_key].into_iter().chain(open_keys).collect(),
            time_to_live_ms: message.attributes.time_to_live_ms(),
        }
    });
    death.count += 1;
    let is_kept = |attribute: &Attribute<'_>| match attribute {
        Attribute::TimeToLiveMs(_) => false,
        Attribute::FurtherKey { .. } => settings.dead_letter_key.is_none(),
        Attribute::Death(death) => !is_repeat(death),
        _ => true,
    };
    let mut encoded = Vec::new();
    Attribute::Death(death).append_to(&mut encoded);
    message.attributes.iter().filter(is_kept).for_each(|attribute| attribute.append_to(&mut encoded));
    encoded
}
