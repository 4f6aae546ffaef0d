//! What an operator does to messages. Each step is one atomic write, and none touches a message
//! that a consumer or a transaction holds, except to release it.

use std::collections::BTreeSet;

use bytes::Bytes;
use plaitmq_message::{Attribute, Attributes, Cause, Happening, Message, Source, Stored, What};
use plaitmq_store::Tier;

use crate::definition::Definition;
use crate::durability::fact::{Fact, Failure};
use crate::queues::entry::{Entry, Flags};
use crate::streams::stream::partition_mut;
use crate::{
    BinId, DropReason, Engine, Flow, Inlet, Listed, Partition, Pause, QueueId, Rank, Reason, Refused, Site,
    SiteKind, Spot, Standing, TOPIC_EXCHANGE,
};

/// The operators' log forgets its beginning beyond this.
const ACTIONS_MAX: u64 = 100_000;

/// Why a message was left as it is.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("it is no longer there")]
    Gone,
    #[error("a consumer holds it")]
    Held,
    #[error("it is in a transaction")]
    InTransaction,
    #[error("it is not a dead letter")]
    NotDead,
    #[error("it is neither held nor delayed")]
    NothingToRelease,
    #[error("it is not in a queue")]
    NotQueued,
    #[error("{0}, where it failed, no longer exists; choose a target")]
    OriginGone(Site),
    #[error("{0} does not exist")]
    TargetGone(Site),
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransferKind {
    Retry,
    Move,
    Copy,
}

pub struct Transfer<'a> {
    pub kind: TransferKind,
    /// Only a retry can do without: it goes where it failed.
    pub target: Option<&'a Site>,
    pub who: &'a str,
    pub is_edited: bool,
}

impl Engine {
    /// Sets or lifts a pause of an operator's, and says whether that changed anything.
    pub fn set_pause(&mut self, id: QueueId, flow: Flow, by: Option<&str>) -> bool {
        let queue = &self.queues[&id];
        let (site, tier, mut settings) = (queue.site.clone(), queue.tier(), (*queue.declared).clone());
        let pause = settings.pauses.of(flow);
        if pause.is_some() == by.is_some() {
            return false;
        }
        *pause = by.map(|by| Pause { by: by.into(), since_ms: Some(self.now.wall_ms) });
        self.enact(tier, Fact::Defined(Definition::Queue { id, site, settings: settings.into() }));
        true
    }

    /// Like a publish straight to a queue or a stream, but no pause stops it. Returns its position.
    pub fn insert(
        &mut self,
        site: &Site,
        stored: Option<&Stored<'_>>,
        message: &Message<'_>,
    ) -> Result<u64, Obstacle> {
        let inlet = match site.kind {
            SiteKind::Queue => self.find_queue(site.host, &site.name).map(Inlet::Queue),
            SiteKind::Stream => self
                .find_stream(site.host, &site.name)
                .map(|stream| Inlet::Partition(self.any_partition(stream))),
            SiteKind::Host => None,
        };
        let inlet = inlet.ok_or_else(|| Obstacle::TargetGone(site.clone()))?;
        // It is for this stream alone, not for its topic's other subscribers.
        let exchange = if site.kind == SiteKind::Stream && message.exchange == TOPIC_EXCHANGE {
            ""
        } else {
            message.exchange
        };
        let message = Message { exchange, ..*message };
        let room = self.check_room([(inlet, message)].into_iter(), false);
        // A queue that would make room by giving up another message is full too.
        let room = room.and_then(|()| match inlet {
            Inlet::Queue(id) if self.queues[&id].overflows_with(1, message.body.len() as u64) => {
                self.turn.refuser = Some(id);
                Err(Refused::QueueFull)
            }
            _ => Ok(()),
        });
        room.map_err(|refused| Obstacle::Refused(self.explain(refused)))?;
        let (position, route) = (self.last_position + 1, self.route(inlet, &message));
        self.place(route, stored.map(|stored| stored.handle), &message);
        Ok(position)
    }

    /// Like a publish, but no pause stops it. Says whether anything took it.
    pub fn publish_by_operator(
        &mut self,
        exchange: crate::ExchangeId,
        message: &Message<'_>,
    ) -> Result<bool, Obstacle> {
        let room = self.check_room([(Inlet::Exchange(exchange), *message)].into_iter(), false);
        room.map_err(|refused| Obstacle::Refused(self.explain(refused)))?;
        Ok(self.publish_unchecked(Inlet::Exchange(exchange), message))
    }

    /// Where a retry of a message would go.
    pub fn origin(&self, site: &Site, listed: &Listed, message: &Message<'_>) -> Result<Site, Obstacle> {
        let origin = match (&listed.standing, message.attributes.current_death()) {
            (Standing::Parked { .. }, _) => site.clone(),
            (_, Some(death)) => {
                let kind = if death.source == Source::Group { SiteKind::Stream } else { SiteKind::Queue };
                Site { host: site.host, kind, name: death.queue.into() }
            }
            (_, None) => return Err(Obstacle::NotDead),
        };
        let is_made_again = origin.kind == SiteKind::Stream && origin.name.starts_with(crate::RETRY_PREFIX);
        if self.site_queue(&origin).is_some() || is_made_again {
            Ok(origin)
        } else {
            Err(Obstacle::OriginGone(origin))
        }
    }

    /// Stores a listed message somewhere else, with its handle and its history. Returns where.
    pub fn transfer(
        &mut self,
        site: &Site,
        listed: &Listed,
        stored: &Stored<'_>,
        transfer: &Transfer<'_>,
    ) -> Result<Site, Obstacle> {
        let is_copy = transfer.kind == TransferKind::Copy;
        let tier = if is_copy { Tier::Transient } else { self.free_entry(site, listed.spot)?.tier() };
        let (sent, wall_ms) = (stored.message, self.now.wall_ms);
        let target = transfer.target.cloned().map_or_else(|| self.origin(site, listed, &sent), Ok)?;
        let parked = if let Standing::Parked { reason, since_ms, .. } = listed.standing {
            Some((reason, since_ms))
        } else {
            None
        };
        if let Some((reason @ (Reason::Due | Reason::Committed), _)) =
            parked.filter(|_| target == *site && !is_copy)
        {
            if !self.release_withheld(site, reason, *stored) {
                return Err(Obstacle::Refused("its queue is full".into()));
            }
            self.enact(tier, Fact::Removed { site: site.clone(), spot: listed.spot, bin: None });
            return Ok(target);
        }
        if transfer.target.is_none() && target.kind == SiteKind::Stream {
            self.ensure_group_stream(target.host, &target.name);
        }
        let what = match transfer.kind {
            TransferKind::Retry => What::Retried,
            TransferKind::Move => What::Moved,
            TransferKind::Copy => What::Copied,
        };
        let happening = |wall_ms, what, who: &'_ str, detail| Happening {
            wall_ms,
            what,
            place: &site.name,
            who: who.to_owned().into(),
            detail,
        };
        let died = parked.and_then(|(reason, since_ms)| match reason {
            Reason::Dead(cause) => Some(happening(since_ms, What::Died(cause), "", "")),
            Reason::Due | Reason::Committed => None,
        });
        let edited = transfer.is_edited.then(|| happening(wall_ms, What::Edited, transfer.who, ""));
        let history = listed.note().history().chain(died).chain(edited).chain([happening(
            wall_ms,
            what,
            transfer.who,
            &target.name,
        )]);
        // One that failed in a dead-letter queue is that queue's dead letter again.
        let stays_dead = parked.is_some() && target == *site;
        let death = sent.attributes.current_death().filter(|_| !stays_dead);
        let is_fresh_start = parked.is_some() || death.is_some();
        let is_kept = |attribute: &Attribute<'_>| match attribute {
            Attribute::Dead => stays_dead,
            Attribute::TimeToLiveMs(_) | Attribute::ExpiresMs(_) => !is_fresh_start,
            Attribute::Withheld(_)
            | Attribute::Reissued(_)
            | Attribute::SentBack { .. }
            | Attribute::DelayMs(_) => false,
            _ => true,
        };
        let sent_back =
            sent.attributes.terms().sent_back.filter(|_| target.name.starts_with(crate::RETRY_PREFIX));
        let added = history
            .map(Attribute::Happening)
            .chain(sent_back.map(|(_, stream, position)| Attribute::SentBack { times: 0, stream, position }))
            .chain([Attribute::Reissued(self.new_position())]);
        let attributes = sent.attributes.rewrite(is_kept, added);
        let (exchange, routing_key) = match &death {
            Some(death) if *target.name == *death.queue => (death.exchange, death.routing_key()),
            _ => (sent.exchange, sent.routing_key),
        };
        let is_durable = sent.is_durable || tier == Tier::Durable;
        let message =
            Message { is_durable, exchange, routing_key, attributes: Attributes::new(&attributes), ..sent };
        self.insert(&target, Some(stored).filter(|_| !is_copy), &message)?;
        if !is_copy {
            self.enact(tier, Fact::Removed { site: site.clone(), spot: listed.spot, bin: None });
        }
        Ok(target)
    }

    pub fn delete_message(&mut self, site: &Site, spot: Spot, bin: BinId) -> Result<(), Obstacle> {
        let tier = self.free_entry(site, spot)?.tier();
        self.enact(tier, Fact::Removed { site: site.clone(), spot, bin: Some(bin) });
        self.count_drops(DropReason::Purged, 1);
        Ok(())
    }

    /// Makes a dead letter of a queue's message, even if a consumer holds it.
    pub fn condemn(&mut self, site: &Site, spot: Spot, who: &str) -> Result<(), Obstacle> {
        let (Spot::Queued(rank), Some(id)) = (spot, self.site_queue(site)) else {
            return Err(Obstacle::NotQueued);
        };
        let entry = match self.free_entry(site, spot) {
            Err(Obstacle::Held) => self.seize(id, rank)?,
            entry => entry?,
        };
        let note = self.note_of(id, What::Rejected, who, "");
        self.kill(id, rank, &entry, Cause::Operator, &note);
        Ok(())
    }

    /// Takes a message from its consumer, or ends its delay.
    pub fn release(&mut self, site: &Site, spot: Spot, who: &str) -> Result<(), Obstacle> {
        let (Spot::Queued(rank) | Spot::Withheld(rank), Some(queue)) = (spot, self.site_queue(site)) else {
            return Err(Obstacle::NothingToRelease);
        };
        match self.free_entry(site, spot) {
            Ok(entry) if entry.is(Flags::WITHHELD) => self.park(queue, rank, entry.tier(), Reason::Due, &[]),
            Ok(entry) if entry.not_before_ms.is_some() => {
                self.enact(entry.tier(), Fact::Hastened { queue, rank })
            }
            Ok(_) => return Err(Obstacle::NothingToRelease),
            Err(Obstacle::Held) => {
                let holder = self.describe_holder(self.queues[&queue].messages.held[&rank].channel, queue);
                let (entry, note) =
                    (self.seize(queue, rank)?, self.note_of(queue, What::Released, who, &holder));
                let failure =
                    Failure { queue, ranks: vec![rank], is_excused: true, backoff: None, note: &note };
                self.enact(entry.tier(), Fact::Failed(failure));
            }
            Err(obstacle) => return Err(obstacle),
        }
        Ok(())
    }

    /// Adds an entry to the operators' log.
    pub fn record_action(&mut self, action: &[u8]) {
        self.enact(Tier::Durable, Fact::Acted(action));
    }

    /// Up to `limit` entries before a number, the latest first, each with its number.
    pub fn actions(&mut self, before: u64, limit: usize) -> Vec<(u64, Bytes)> {
        let end = self.actions.last(&mut self.store).map_or(0, |(last, _)| last + 1).min(before);
        let mut actions = self.actions.list(&mut self.store, Some(end.saturating_sub(limit as u64)), limit);
        actions.retain(|(number, _)| *number < end);
        actions.reverse();
        actions
    }

    pub(crate) fn apply_acted(&mut self, action: &[u8]) {
        let number = self.actions.last(&mut self.store).map_or(1, |(last, _)| last + 1);
        self.actions.insert(&mut self.store, number, Bytes::copy_from_slice(action));
        if self.actions.len() > ACTIONS_MAX {
            self.actions.pop_first(&mut self.store);
        }
    }

    /// Their channels keep the tags, so that a late acknowledgement is no error, and does nothing.
    /// Returns those that a consumer had; the caller must settle them.
    pub(crate) fn take_from_consumers(&mut self, id: QueueId, ranks: &BTreeSet<Rank>) -> Vec<Rank> {
        let messages = &mut self.queues.get_mut(&id).expect("the queue exists").messages;
        let channels: BTreeSet<_> =
            ranks.iter().filter_map(|rank| Some(messages.held.get(rank)?.channel)).collect();
        let mut taken = Vec::new();
        for channel in channels {
            let deliveries = self
                .channels
                .get_mut(&channel)
                .into_iter()
                .flat_map(|channel| channel.unsettled.range_mut(..));
            for delivery in deliveries
                .filter(|delivery| delivery.queue == id && ranks.contains(&delivery.rank))
                .take(ranks.len())
            {
                delivery.queue = QueueId::NONE;
                taken.push(delivery.rank);
                delivery
                    .consumer
                    .and_then(|id| self.consumers.get_mut(&id))
                    .into_iter()
                    .for_each(|consumer| consumer.is_benched = true);
            }
            if ranks
                .iter()
                .any(|rank| messages.held.get(rank).is_some_and(|held| held.entry.is(Flags::GROUPED)))
            {
                messages.unstick(&mut self.store, Some(channel));
            }
        }
        taken
    }

    fn seize(&mut self, id: QueueId, rank: Rank) -> Result<Entry, Obstacle> {
        if self.take_from_consumers(id, &[rank].into()).is_empty() {
            let is_in_transaction = self.held_in_transactions(id).contains_key(&rank);
            return Err(if is_in_transaction { Obstacle::InTransaction } else { Obstacle::Gone });
        }
        Ok(self.queues[&id].messages.held[&rank].entry)
    }

    /// The entry at a spot, if nobody holds it.
    fn free_entry(&mut self, site: &Site, spot: Spot) -> Result<Entry, Obstacle> {
        let entry = match spot {
            Spot::Unsent(_) => return Err(Obstacle::InTransaction),
            Spot::Queued(rank) | Spot::Withheld(rank) => {
                let queue =
                    self.site_queue(site).and_then(|id| self.queues.get_mut(&id)).ok_or(Obstacle::Gone)?;
                match queue.messages.held.get(&rank) {
                    Some(held) if held.entry.is(Flags::WITHHELD) => return Err(Obstacle::InTransaction),
                    Some(_) => return Err(Obstacle::Held),
                    None => queue.messages.get(&mut self.store, rank),
                }
            }
            Spot::Parked(key) => self
                .lots
                .get_mut(site)
                .and_then(|lot| lot.messages.get(&mut self.store, key))
                .map(|parked| parked.entry),
            Spot::Logged { partition: index, offset } => {
                let stream = self.find_stream(site.host, &site.name).ok_or(Obstacle::Gone)?;
                let state = partition_mut(&mut self.streams, Partition { stream, index });
                let logged = state.and_then(|state| state.entries.get(&mut self.store, offset));
                logged.map(|logged| Entry { location: logged.location, ..Entry::default() })
            }
        };
        entry.ok_or(Obstacle::Gone)
    }
}
