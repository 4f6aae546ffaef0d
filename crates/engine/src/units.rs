//! Units of order. While a channel holds a message of a unit, the next goes only to that channel;
//! when none does, the unit's oldest message is ready for anyone.
//!
//! A unit's messages all have their queue's tier, so a restart takes no link out of a chain.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::ControlFlow;

use plaitmq_store::{PagedMap, Store, Tier};

use crate::messages::{Entry, Rank};
use crate::{ChannelId, IdMap};

/// A hash of the unit's name. Two units with one hash merely wait for each other.
pub(crate) type Unit = NonZeroU64;

/// Each member of each unit, by unit and position, with its level.
pub(crate) type Chains = PagedMap<(Unit, u64), u8>;

pub(crate) struct Units {
    /// The members that are neither ready for anyone nor held.
    pub blocked: PagedMap<Rank, Entry>,
    pub chains: Chains,
    holders: IdMap<Unit, Holder>,
    /// Each holder's `next`.
    offers: BTreeSet<(ChannelId, Rank)>,
}

struct Holder {
    channel: ChannelId,
    held: u32,
    /// The unit's oldest blocked member.
    next: Option<Rank>,
}

impl Units {
    pub fn new(tier: Tier) -> Self {
        Self {
            blocked: PagedMap::new(tier),
            chains: PagedMap::new(tier),
            holders: IdMap::default(),
            offers: BTreeSet::new(),
        }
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
        let first = self.offers.range((channel, Rank::new(u8::MAX, 0))..).next();
        first.filter(|(found, _)| *found == channel).map(|(_, rank)| *rank)
    }

    pub fn block(&mut self, store: &mut Store, unit: Unit, rank: Rank, entry: Entry) {
        self.blocked.insert(store, rank, entry);
        if self
            .holders
            .get(&unit)
            .is_some_and(|holder| holder.next.is_none_or(|next| rank.position() < next.position()))
        {
            self.set_next(unit, Some(rank));
        }
    }

    /// Takes the unit's oldest message out of the blocked, if it may now be ready for anyone.
    pub fn unblock(&mut self, store: &mut Store, unit: Unit) -> Option<(Rank, Entry)> {
        if self.holders.contains_key(&unit) {
            return None;
        }
        let rank = self.first_member(store, unit, 0, |_| true)?;
        Some((rank, self.blocked.remove(store, rank)?))
    }

    pub fn hold(&mut self, unit: Unit, channel: ChannelId) {
        self.holders.entry(unit).or_insert(Holder { channel, held: 0, next: None }).held += 1;
    }

    pub fn release(&mut self, unit: Unit) {
        let holder = self.holders.get_mut(&unit).expect("a held message's unit has a holder");
        holder.held -= 1;
        if holder.held == 0 {
            self.set_next(unit, None);
            self.holders.remove(&unit);
        }
    }

    /// Finds what the holder may take next, now that a member has stopped waiting.
    pub fn advance(&mut self, store: &mut Store, unit: Unit, gone: Rank, held: &IdMap<Rank, Entry>) {
        if self.holders.get(&unit).is_some_and(|holder| holder.next.is_none_or(|next| next == gone)) {
            let next = self.first_member(store, unit, gone.position() + 1, |rank| !held.contains_key(&rank));
            self.set_next(unit, next);
        }
    }

    /// Gives up the blocked and all chains. Holders stay, with nothing to take next.
    pub fn clear(&mut self) -> (PagedMap<Rank, Entry>, Chains) {
        self.holders.values_mut().for_each(|holder| holder.next = None);
        self.offers.clear();
        let tier = self.blocked.tier();
        (
            std::mem::replace(&mut self.blocked, PagedMap::new(tier)),
            std::mem::replace(&mut self.chains, PagedMap::new(tier)),
        )
    }

    fn set_next(&mut self, unit: Unit, next: Option<Rank>) {
        let holder = self.holders.get_mut(&unit).expect("the unit has a holder");
        if let Some(old) = std::mem::replace(&mut holder.next, next) {
            self.offers.remove(&(holder.channel, old));
        }
        self.offers.extend(next.map(|rank| (holder.channel, rank)));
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
