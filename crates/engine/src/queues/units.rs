//! Ordering keys. While a channel holds a message of a *unit*, the next goes only to that channel;
//! when none does, the unit's oldest message is ready for anyone. A *group* is a unit that stays
//! with its channel in between, too.
//!
//! A unit's messages all have their queue's tier, so a restart takes no link out of a chain.

use std::collections::BTreeSet;
use std::mem;
use std::num::NonZeroU64;
use std::ops::ControlFlow;

use plaitmq_store::{PagedMap, Store, Tier};

use crate::fifo_map::FifoMap;
use crate::queues::entry::{Entry, Rank};
use crate::queues::messages::Held;
use crate::{ChannelId, IdMap};

/// Beyond this many in a queue, a group that has no message forgets its consumer.
const GROUPS_MAX: usize = 100_000;

/// A hash of the unit's name. Two units with one hash merely wait for each other.
pub(crate) type Unit = NonZeroU64;

pub(crate) struct Units {
    /// The members that only wait for their turn.
    pub blocked: PagedMap<Rank, Entry>,
    /// Each member of each unit, by unit and position, with its level.
    pub chains: PagedMap<(Unit, u64), u8>,
    holders: IdMap<Unit, Holder>,
    /// Each holder's `next`, unless that is delayed or declined.
    offers: BTreeSet<(ChannelId, Rank)>,
}

struct Holder {
    channel: ChannelId,
    held: u32,
    is_stuck: bool,
    /// The unit's oldest member that is not held.
    next: Option<Rank>,
}

impl Units {
    pub fn new(tier: Tier) -> Self {
        let (holders, offers) = Default::default();
        Self { blocked: PagedMap::new(tier), chains: PagedMap::new(tier), holders, offers }
    }

    pub fn link(&mut self, store: &mut Store, unit: Unit, rank: Rank) {
        self.chains.insert(store, (unit, rank.position()), rank.level());
    }

    pub fn unlink(&mut self, store: &mut Store, unit: Unit, rank: Rank) {
        self.chains.remove(store, (unit, rank.position()));
    }

    #[inline]
    pub fn has_offers(&self) -> bool {
        !self.offers.is_empty()
    }

    /// The most urgent of the blocked messages that this channel may take.
    #[inline]
    pub fn offer(&self, channel: ChannelId) -> Option<Rank> {
        let first = self.offers.range((channel, Rank::FIRST)..).next();
        first.filter(|(found, _)| *found == channel).map(|(_, rank)| *rank)
    }

    /// The channel's selector does not match its offer. A group goes on behind it; a unit waits.
    pub fn decline(&mut self, store: &mut Store, unit: Unit, rank: Rank, held: &FifoMap<Rank, Held>) {
        if self.holders[&unit].is_stuck {
            self.advance(store, unit, rank, held);
        } else {
            self.set_next(unit, Some(rank), false);
        }
    }

    /// A member has begun to wait: among the blocked, or for its time.
    pub fn note_waiting(&mut self, unit: Unit, rank: Rank, is_blocked: bool) {
        let is_next = |holder: &Holder| holder.next.is_none_or(|next| rank.position() <= next.position());
        if self.holders.get(&unit).is_some_and(is_next) {
            self.set_next(unit, Some(rank), is_blocked);
        }
    }

    /// Takes the unit's oldest message out of the blocked, if it may now be ready for anyone.
    pub fn unblock(&mut self, store: &mut Store, unit: Unit) -> Option<(Rank, Entry)> {
        if self.holders.contains_key(&unit) {
            return None;
        }
        let rank = self.head(store, unit)?;
        Some((rank, self.blocked.remove(store, rank)?))
    }

    pub fn head(&mut self, store: &mut Store, unit: Unit) -> Option<Rank> {
        self.first_member(store, unit, 0, |_| true)
    }

    pub fn holder(&self, unit: Unit) -> Option<ChannelId> {
        self.holders.get(&unit).map(|holder| holder.channel)
    }

    /// Says whether the unit stuck to its channel before.
    pub fn hold(&mut self, unit: Unit, channel: ChannelId, sticks: bool, is_last: bool) -> bool {
        let holder =
            self.holders.entry(unit).or_insert(Holder { channel, held: 0, is_stuck: false, next: None });
        holder.held += 1;
        let is_stuck = (sticks || holder.is_stuck) && !is_last;
        mem::replace(&mut holder.is_stuck, is_stuck)
    }

    pub fn release(&mut self, unit: Unit) {
        let is_crowded = self.holders.len() > GROUPS_MAX;
        let holder = self.holders.get_mut(&unit).expect("a held message's unit has a holder");
        holder.held -= 1;
        if holder.held == 0 && (!holder.is_stuck || is_crowded && holder.next.is_none()) {
            self.forget(unit);
        }
    }

    /// Returns the groups that so lose their holder.
    pub fn unstick(&mut self, channel: Option<ChannelId>) -> Vec<Unit> {
        let mut freed = Vec::new();
        for (unit, holder) in &mut self.holders {
            if channel.is_none_or(|channel| channel == holder.channel) {
                holder.is_stuck = false;
                freed.extend((holder.held == 0).then_some(*unit));
            }
        }
        freed.iter().for_each(|unit| self.forget(*unit));
        freed
    }

    /// Finds what the holder may take next, now that a member has stopped waiting.
    pub fn advance(&mut self, store: &mut Store, unit: Unit, gone: Rank, held: &FifoMap<Rank, Held>) {
        if self.holders.get(&unit).is_some_and(|holder| holder.next.is_none_or(|next| next == gone)) {
            let next = self.first_member(store, unit, gone.position() + 1, |rank| !held.contains_key(&rank));
            let is_blocked = next.is_some_and(|rank| self.blocked.get(store, rank).is_some());
            self.set_next(unit, next, is_blocked);
        }
    }

    /// They come with nothing to take next.
    pub fn take_holders(&mut self, from: &mut Self) {
        from.offers.clear();
        self.holders = mem::take(&mut from.holders);
        self.holders.values_mut().for_each(|holder| holder.next = None);
    }

    fn forget(&mut self, unit: Unit) {
        self.set_next(unit, None, false);
        self.holders.remove(&unit);
    }

    fn set_next(&mut self, unit: Unit, next: Option<Rank>, is_offered: bool) {
        let holder = self.holders.get_mut(&unit).expect("the unit has a holder");
        if let Some(old) = mem::replace(&mut holder.next, next) {
            self.offers.remove(&(holder.channel, old));
        }
        self.offers.extend(next.filter(|_| is_offered).map(|rank| (holder.channel, rank)));
    }

    fn first_member(
        &mut self,
        store: &mut Store,
        unit: Unit,
        from: u64,
        is_wanted: impl Fn(Rank) -> bool,
    ) -> Option<Rank> {
        self.chains.scan(store, Some((unit, from)), |(found, position), level| {
            match Rank::new(level, position) {
                _ if found != unit => ControlFlow::Break(None),
                rank if is_wanted(rank) => ControlFlow::Break(Some(rank)),
                _ => ControlFlow::Continue(()),
            }
        })?
    }
}
