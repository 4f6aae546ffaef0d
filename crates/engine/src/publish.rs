//! Accepting messages. However many places a message goes to, it is stored once for each tier.

use std::borrow::Cow;
use std::mem;
use std::num::NonZeroU64;

use plaitmq_message::{Attribute, Attributes, Cause, Handle, Message, Stored};
use plaitmq_store::{Location, Space, Tier};

use crate::fact::{Enqueued, Fact, Target};
use crate::messages::{Entry, Rank};
use crate::queue::Queue;
use crate::route::Route;
use crate::settings::tier;
use crate::{DropReason, Engine, ExchangeId, Overflow, Partition, QueueId};

/// A queue this far behind, whose consumers are at work, has been outrun.
const OUTRUN_BYTES: u64 = 4 << 20;
const AT_WORK_MS: u64 = 20;
const OUTRUN_PAUSE_MS: u64 = 1;
const LOW_DISK_PAUSE_MS: u64 = 10;
const DELAY_LEVEL_MS: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accepted {
    pub is_routed: bool,
    /// A full queue would not take it. Others may have.
    pub is_refused: bool,
    /// Whether its confirmation must wait for [`Engine::commit_point`].
    pub is_journalled: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the broker's disk is nearly full; sending resumes when messages are consumed or space is freed")]
pub struct DiskFull;

impl Engine {
    /// This may deliver messages to make room in a full queue, even to the caller's own client.
    #[inline]
    pub fn publish(&mut self, exchange: ExchangeId, message: &Message<'_>) -> Result<Accepted, DiskFull> {
        let route = self.route(exchange, message);
        self.accept(route, message)
    }

    /// Like [`Engine::publish`], straight to one queue.
    pub fn send(&mut self, queue: QueueId, message: &Message<'_>) -> Result<Accepted, DiskFull> {
        let mut route = self.empty_route();
        route.queues.push(queue);
        self.accept(route, message)
    }

    /// Appends all of the messages or none. Returns the first one's offset, and their handles.
    pub fn append(
        &mut self,
        partition: Partition,
        messages: &[Message<'_>],
    ) -> Result<(u64, Vec<Handle>), DiskFull> {
        let bytes = messages.iter().map(content_bytes).sum();
        self.check_space(bytes, || self.streams[&partition.stream].bytes())?;
        self.turn.has_published = true;
        let first_offset = self.offsets(partition).end;
        let handles = messages.iter().zip(first_offset..).map(|(message, offset)| {
            let position = self.new_position();
            self.store_message(
                Tier::Durable,
                Handle(position),
                position,
                message,
                &[Target::Partition { partition, offset }],
            );
            Handle(position)
        });
        Ok((first_offset, handles.collect()))
    }

    /// Whether this turn has published, and the disk has yet to catch up.
    pub fn has_outrun_disk(&self) -> bool {
        self.turn.has_published && self.store.is_congested()
    }

    /// How long a producer that floods us should pause after this turn. It is never stopped for a
    /// consumer's sake, so a slow consumer cannot hold it up.
    pub fn pause_ms(&self) -> u64 {
        if self.turn.has_published && self.store.space() != Space::Ample {
            return LOW_DISK_PAUSE_MS;
        }
        if self.turn.has_outrun_consumers { OUTRUN_PAUSE_MS } else { 0 }
    }

    #[inline]
    fn accept(&mut self, mut route: Box<Route>, message: &Message<'_>) -> Result<Accepted, DiskFull> {
        let mut accepted = Accepted { is_routed: !route.is_empty(), ..Accepted::default() };
        if accepted.is_routed {
            self.check_space(content_bytes(message), || self.largest_bytes(&route))?;
            self.turn.has_published = true;
        } else {
            self.count_drops(DropReason::Unroutable, 1);
        }
        let body_bytes = message.body.len() as u64;
        let mut full = Vec::new();
        route.queues.retain(|&id| {
            if !self.queues[&id].overflows_with(1, body_bytes) {
                return true;
            }
            // What its consumers can take right now does not count against it.
            self.dispatch(id, usize::MAX);
            let queue = &self.queues[&id];
            let overflow = queue.overflows_with(1, body_bytes).then_some(queue.settings.overflow);
            accepted.is_refused |= overflow.is_some_and(|overflow| overflow != Overflow::DropLeastUrgent);
            full.extend(overflow.map(|overflow| (id, overflow)));
            overflow != Some(Overflow::Refuse)
        });
        let position = self.last_position + 1;
        accepted.is_journalled = self.place(route, None, message);
        for (id, overflow) in full {
            let queue = &self.queues[&id];
            match overflow {
                Overflow::RefuseAndDeadLetter => {
                    let (rank, tier) =
                        (Rank::new(level(queue, message), position), entry_tier(queue, message));
                    self.kill(id, rank, tier, Cause::LengthLimit);
                }
                Overflow::DropLeastUrgent => {
                    self.dispatch(id, usize::MAX);
                    self.enforce_limits(id);
                }
                Overflow::Refuse => {}
            }
        }
        Ok(accepted)
    }

    /// Stores a message wherever a route leads, under the next position. Says whether any of that
    /// was journalled.
    #[inline]
    pub(crate) fn place(&mut self, route: Box<Route>, handle: Option<Handle>, message: &Message<'_>) -> bool {
        let position = self.new_position();
        let handle = handle.unwrap_or(Handle(position));
        let own_time_to_live_ms = message.attributes.time_to_live_ms();
        let mut is_journalled = false;
        for tier in Tier::BOTH {
            let mut targets = mem::take(&mut self.turn.targets);
            for id in &route.queues {
                let queue = &self.queues[id];
                if entry_tier(queue, message) == tier {
                    let time_to_live_ms =
                        own_time_to_live_ms.into_iter().chain(queue.settings.time_to_live_ms).min();
                    targets.push(Target::Queue {
                        queue: *id,
                        level: level(queue, message),
                        expires_ms: self.deadline(time_to_live_ms),
                    });
                    self.turn.has_outrun_consumers |= queue.messages.record_bytes() > OUTRUN_BYTES
                        && queue
                            .last_delivery_ms
                            .is_some_and(|last_ms| self.now.steady_ms <= last_ms + AT_WORK_MS);
                }
            }
            if !targets.is_empty() {
                self.store_message(tier, handle, position, message, &targets);
                is_journalled |= tier == Tier::Durable;
                targets.clear();
            }
            self.turn.targets = targets;
        }
        for exchange in &route.delaying {
            self.delay(*exchange, handle, message);
            is_journalled |= message.is_durable;
        }
        self.turn.route = Some(route);
        is_journalled
    }

    /// Its delay is replaced by the name of the exchange, which so routes it the second time.
    fn delay(&mut self, exchange: ExchangeId, handle: Handle, message: &Message<'_>) {
        let exchange = &self.exchanges[&exchange];
        let queue = self.hosts[&exchange.host].delay_queue.expect("a host has one");
        let mut attributes = Vec::new();
        Attribute::DelayedBy(&exchange.name).append_to(&mut attributes);
        let is_kept =
            |attribute: &Attribute<'_>| !matches!(attribute, Attribute::DelayMs(_) | Attribute::DelayedBy(_));
        message.attributes.iter().filter(is_kept).for_each(|attribute| attribute.append_to(&mut attributes));
        let due_ms = self.deadline(message.attributes.delay_ms());
        // Their order in the queue means nothing, so levels can put those due together on the same pages.
        let level = due_ms.map_or(0, |ms| (ms.get() / DELAY_LEVEL_MS) as u8);
        let target = Target::Delay { queue, level, due_ms };
        let (position, delayed) =
            (self.new_position(), Message { attributes: Attributes::new(&attributes), ..*message });
        self.store_message(tier(message.is_durable), handle, position, &delayed, &[target]);
    }

    #[inline]
    fn deadline(&self, after_ms: Option<u64>) -> Option<NonZeroU64> {
        NonZeroU64::new(self.now.wall_ms.saturating_add(after_ms?).max(1))
    }

    pub(crate) fn largest_bytes(&self, route: &Route) -> u64 {
        let delay_queues =
            route.delaying.iter().filter_map(|id| self.hosts[&self.exchanges[id].host].delay_queue);
        route
            .queues
            .iter()
            .copied()
            .chain(delay_queues)
            .map(|id| self.queues[&id].messages.record_bytes())
            .max()
            .unwrap_or(0)
    }

    /// As the disk fills, the producers of the largest destinations are refused first.
    #[inline]
    pub(crate) fn check_space(
        &self,
        bytes: u64,
        destination_bytes: impl FnOnce() -> u64,
    ) -> Result<(), DiskFull> {
        match self.store.space_after(bytes) {
            Space::Full => Err(DiskFull),
            Space::Scarce if destination_bytes() >= self.upkeep.large_destination_bytes => Err(DiskFull),
            _ => Ok(()),
        }
    }

    #[inline]
    fn store_message(
        &mut self,
        tier: Tier,
        handle: Handle,
        position: u64,
        message: &Message<'_>,
        targets: &[Target],
    ) {
        let stored = Stored { handle, stored_ms: self.now.wall_ms, message: *message };
        self.store_enqueued(tier, Enqueued { stored, position, targets: Cow::Borrowed(targets) });
    }

    #[inline]
    pub(crate) fn store_enqueued(&mut self, tier: Tier, enqueued: Enqueued<'_>) {
        let fact = Fact::Enqueued(enqueued);
        let location = self.store.append(tier, &fact);
        self.apply_record(fact, location);
    }

    #[inline]
    pub(crate) fn apply_enqueued(&mut self, enqueued: &Enqueued<'_>, location: Location) {
        let (stored, is_shared) = (&enqueued.stored, enqueued.targets.len() > 1);
        self.last_position = self.last_position.max(enqueued.position);
        if is_shared {
            self.references.shared[location.tier()].insert(
                &mut self.store,
                location,
                enqueued.targets.len() as u32,
            );
        }
        let unit = stored
            .message
            .attributes
            .unit_of_order()
            .map(|unit| NonZeroU64::MIN | xxhash_rust::xxh3::xxh3_64(unit.as_bytes()));
        let body_bytes = stored.message.body.len() as u32;
        for target in enqueued.targets.iter() {
            let (id, level, expires_ms, unit) = match *target {
                Target::Queue { queue, level, expires_ms } => (queue, level, expires_ms, unit),
                Target::Delay { queue, level, due_ms } => (queue, level, due_ms, None),
                Target::Partition { partition, offset } => {
                    self.apply_appended(partition, offset, location, is_shared, stored.stored_ms);
                    continue;
                }
            };
            // Its definition was in a part of the journal that a repair has skipped.
            let Some(queue) = self.queues.get_mut(&id) else { continue };
            let entry = Entry { location, expires_ms, unit, body_bytes, failures: 0, is_shared };
            queue.messages.add(&mut self.store, Rank::new(level, enqueued.position), entry);
            queue.enqueued += 1;
            if !mem::replace(&mut queue.is_dirty, true) {
                self.turn.dirty_queues.push_back(id);
            }
        }
    }
}

#[inline]
fn level(queue: &Queue, message: &Message<'_>) -> u8 {
    message.priority.unwrap_or(queue.settings.default_priority).min(queue.settings.priority_max.unwrap_or(0))
}

#[inline]
fn entry_tier(queue: &Queue, message: &Message<'_>) -> Tier {
    let is_kept =
        message.is_durable || queue.settings.persists_all || message.attributes.unit_of_order().is_some();
    if is_kept { queue.tier() } else { Tier::Transient }
}

#[inline]
pub(crate) fn content_bytes(message: &Message<'_>) -> u64 {
    (message.headers.len() + message.body.len()) as u64
}
