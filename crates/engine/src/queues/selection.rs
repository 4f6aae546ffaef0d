//! Finding a selector's messages in a queue.
//!
//! A selection looks at each ready message once, and remembers only how far it has come. Records
//! that are in memory it judges on the spot, a few at a time; the rest it leaves to errands.

use std::collections::BTreeMap;
use std::sync::Arc;

use plaitmq_message::Selector;
use plaitmq_store::Store;

use crate::durability::errand::{Errand, Purpose};
use crate::durability::fact::stored_message;
use crate::durability::tiers::Tiers;
use crate::queues::entry::{Entry, Rank};
use crate::{ChannelId, Engine, QueueId};

/// How many messages are judged under the lock in search of one.
const JUDGED_MAX: usize = 256;
const CANDIDATES_MAX: usize = 8192;
/// Selections that outlive their consumers, for clients that make one for each message.
const UNUSED_MAX: usize = 8;

pub(crate) struct Selection {
    selector: Arc<Selector>,
    consumers: u32,
    /// For each level: the ready messages below this position are candidates, or do not match.
    frontiers: BTreeMap<u8, u64>,
    /// Some may have been taken since.
    candidates: BTreeMap<Rank, Verdict>,
    has_errand: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Unknown,
    Awaited,
    Matches,
}

impl Selection {
    /// A message is ready, perhaps again.
    #[inline]
    pub fn note_ready(&mut self, rank: Rank) {
        let Some(frontier) =
            self.frontiers.get_mut(&rank.level()).filter(|frontier| rank.position() < **frontier)
        else {
            return;
        };
        if self.candidates.len() < CANDIDATES_MAX {
            self.candidates.insert(rank, Verdict::Unknown);
        } else {
            *frontier = rank.position();
            self.candidates.extract_if(rank..=Rank::new(rank.level(), u64::MAX), |_, _| true).for_each(drop);
        }
    }

    fn first_unseen(&self, ready: &mut Tiers<Rank, Entry>, store: &mut Store) -> Option<(Rank, Entry)> {
        let mut from = Rank::FIRST;
        loop {
            let (rank, entry) = ready.first_from(store, from)?;
            match self.frontiers.get(&rank.level()) {
                Some(&frontier) if rank.position() < frontier => from = Rank::new(rank.level(), frontier),
                _ => return Some((rank, entry)),
            }
        }
    }

    fn pass(&mut self, rank: Rank) {
        self.frontiers.insert(rank.level(), rank.position() + 1);
    }

    /// The first ready message that may match. It is a candidate from now on.
    fn first(&mut self, ready: &mut Tiers<Rank, Entry>, store: &mut Store) -> Option<(Rank, Entry, Verdict)> {
        let unseen = self.first_unseen(ready, store);
        while let Some((&rank, &verdict)) = self.candidates.first_key_value()
            && unseen.is_none_or(|(unseen, _)| rank < unseen)
        {
            match ready.get(store, rank) {
                Some(entry) => return Some((rank, entry, verdict)),
                None => _ = self.candidates.pop_first(),
            }
        }
        let (rank, entry) = unseen?;
        self.pass(rank);
        self.candidates.insert(rank, Verdict::Unknown);
        Some((rank, entry, Verdict::Unknown))
    }
}

fn find<'a>(selections: &'a mut [Selection], selector: &Arc<Selector>) -> Option<&'a mut Selection> {
    selections.iter_mut().find(|selection| Arc::ptr_eq(&selection.selector, selector))
}

impl Engine {
    /// Consumers with equal selectors share a selection, which is known by the one returned.
    pub(crate) fn add_selection(&mut self, id: QueueId, selector: Arc<Selector>) -> Arc<Selector> {
        let selections = &mut self.queue_mut(id).messages.selections;
        let found = selections.extract_if(.., |selection| selection.selector == selector).next();
        let mut selection = found.unwrap_or_else(|| {
            let (frontiers, candidates) = Default::default();
            Selection { selector, consumers: 0, frontiers, candidates, has_errand: false }
        });
        selection.consumers += 1;
        let selector = selection.selector.clone();
        selections.push(selection);
        selector
    }

    pub(crate) fn remove_selection(&mut self, id: QueueId, selector: &Arc<Selector>) {
        let selections = &mut self.queue_mut(id).messages.selections;
        find(selections, selector).expect("a consumer has its selection").consumers -= 1;
        if selections.iter().filter(|selection| selection.consumers == 0).count() > UNUSED_MAX {
            selections.extract_if(.., |selection| selection.consumers == 0).next();
        }
    }

    /// The first message that a channel may take and that matches, as far as that is known yet.
    pub(crate) fn select(
        &mut self,
        id: QueueId,
        channel: ChannelId,
        selector: &Arc<Selector>,
    ) -> Option<Rank> {
        let offer = self.select_offer(id, channel, selector);
        let (messages, store) = (&mut self.queues.get_mut(&id)?.messages, &mut self.store);
        let selection = find(&mut messages.selections, selector)?;
        for _ in 0..JUDGED_MAX {
            let first = selection.first(&mut messages.ready, store);
            let Some((rank, entry, verdict)) =
                first.filter(|(rank, ..)| offer.is_none_or(|offer| *rank < offer))
            else {
                return offer;
            };
            if verdict == Verdict::Matches {
                return Some(rank);
            }
            let record = store.record(entry.location);
            if !record.is_resident() {
                break;
            }
            if self.readers.selects(selector, &stored_message(&record).message, entry.failures.into()) {
                return Some(rank);
            }
            selection.candidates.remove(&rank);
        }
        if !std::mem::replace(&mut selection.has_errand, true) {
            self.upkeep.searches.push_back((id, selector.clone()));
        }
        offer
    }

    /// An offer is nearly always taken, so its record is read on the spot.
    fn select_offer(&mut self, id: QueueId, channel: ChannelId, selector: &Selector) -> Option<Rank> {
        let (messages, store) = (&mut self.queues.get_mut(&id)?.messages, &mut self.store);
        loop {
            let rank = messages.units.offer(channel)?;
            let entry = messages.units.blocked.get(store, rank)?;
            // It may not match, and to decline it might break its order. The next dispatch tries again.
            let record = store.load(entry.location);
            let record =
                record.inspect_err(|error| tracing::error!("a message is held back: {error}")).ok()?;
            if self.readers.selects(selector, &stored_message(&record).message, entry.failures.into()) {
                return Some(rank);
            }
            messages.units.decline(store, entry.unit?, rank, &messages.held);
        }
    }

    pub(crate) fn search_errand(&mut self, queue: QueueId, selector: Arc<Selector>) -> Option<Errand> {
        let (messages, store) = (&mut self.queues.get_mut(&queue)?.messages, &mut self.store);
        let selection = find(&mut messages.selections, &selector)?;
        let mut errand = Errand::new(Purpose::Search { queue, selector, readers: self.readers });
        selection.candidates.retain(|&rank, verdict| {
            if *verdict == Verdict::Matches || errand.is_full() {
                return true;
            }
            *verdict = Verdict::Awaited;
            messages.ready.get(store, rank).inspect(|entry| errand.add(store, rank.0, entry)).is_some()
        });
        while !errand.is_full()
            && selection.candidates.len() < CANDIDATES_MAX
            && let Some((rank, entry)) = selection.first_unseen(&mut messages.ready, store)
        {
            selection.pass(rank);
            selection.candidates.insert(rank, Verdict::Awaited);
            errand.add(store, rank.0, &entry);
        }
        Some(errand)
    }

    pub(crate) fn finish_search(
        &mut self,
        id: QueueId,
        selector: &Arc<Selector>,
        verdicts: impl Iterator<Item = (Rank, bool)>,
    ) {
        let queue = self.queues.get_mut(&id);
        let Some(selection) = queue.and_then(|queue| find(&mut queue.messages.selections, selector)) else {
            return;
        };
        selection.has_errand = false;
        for (rank, matches) in verdicts {
            match selection.candidates.get_mut(&rank) {
                Some(verdict @ Verdict::Awaited) if matches => *verdict = Verdict::Matches,
                Some(Verdict::Awaited) => _ = selection.candidates.remove(&rank),
                _ => {}
            }
        }
        self.mark_dirty(id);
    }
}
