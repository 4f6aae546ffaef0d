//! Accepting messages. However many places a message goes to, it is stored once for each tier.

use std::borrow::Cow;
use std::mem;

use plaitmq_message::{Handle, Message, Stored};
use plaitmq_store::{Location, Space, Tier};

use crate::definition::{Destination, tier};
use crate::fact::{Enqueued, Fact, Target};
use crate::queue::{Entry, Rank};
use crate::{DropReason, Engine, ExchangeId, Partition, QueueId};

/// A queue this far behind, whose consumers are at work, has been outrun.
const OUTRUN_BYTES: u64 = 4 << 20;
const AT_WORK_MS: u64 = 20;
const OUTRUN_PAUSE_MS: u64 = 1;
const LOW_DISK_PAUSE_MS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// `None` if the message was routed nowhere.
    pub handle: Option<Handle>,
    /// Whether its confirmation must wait for [`Engine::commit_point`].
    pub is_journalled: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the broker's disk is nearly full; sending resumes when messages are consumed or space is freed")]
pub struct DiskFull;

impl Engine {
    #[inline]
    pub fn publish(&mut self, exchange: ExchangeId, message: &Message<'_>) -> Result<Accepted, DiskFull> {
        let mut destinations = mem::take(&mut self.turn.destinations);
        self.route(exchange, message, &mut destinations);
        let accepted = self.enqueue(&destinations, message);
        destinations.clear();
        self.turn.destinations = destinations;
        accepted
    }

    pub fn send(&mut self, queue: QueueId, message: &Message<'_>) -> Result<Accepted, DiskFull> {
        self.enqueue(&[Destination::Queue(queue)], message)
    }

    /// Appends all of the messages or none. Returns the first one's offset, and their handles.
    pub fn append(
        &mut self,
        partition: Partition,
        messages: &[Message<'_>],
    ) -> Result<(u64, Vec<Handle>), DiskFull> {
        let bytes = messages.iter().map(content_bytes).sum();
        self.check_space(bytes, || self.streams[&partition.stream].bytes())?;
        let first_offset = self.offsets(partition).end;
        let handles = messages.iter().zip(first_offset..).map(|(message, offset)| {
            let handle = self.new_handle();
            self.store_message(Tier::Durable, handle, message, &[Target::Partition { partition, offset }]);
            handle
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
    fn enqueue(&mut self, destinations: &[Destination], message: &Message<'_>) -> Result<Accepted, DiskFull> {
        if destinations.is_empty() {
            self.count_drops(DropReason::Unroutable, 1);
            return Ok(Accepted { handle: None, is_journalled: false });
        }
        let queues = || destinations.iter().map(|Destination::Queue(id)| (*id, &self.queues[id]));
        self.check_space(content_bytes(message), || {
            queues().map(|(_, queue)| queue.total_bytes()).max().unwrap_or(0)
        })?;

        let mut by_tier = mem::take(&mut self.turn.targets);
        for Destination::Queue(id) in destinations {
            let queue = &self.queues[id];
            let is_durable =
                (message.is_durable || queue.settings.persists_all) && queue.tier() == Tier::Durable;
            by_tier[tier(is_durable) as usize]
                .push(Target::Queue { queue: *id, level: queue.level(message.priority) });
            self.turn.has_outrun_consumers |= queue.total_bytes() > OUTRUN_BYTES
                && queue.last_delivery_ms.is_some_and(|last_ms| self.now.steady_ms <= last_ms + AT_WORK_MS);
        }
        let (handle, is_journalled) = (self.new_handle(), !by_tier[Tier::Durable as usize].is_empty());
        for (tier, targets) in
            Tier::BOTH.into_iter().zip(&mut by_tier).filter(|(_, targets)| !targets.is_empty())
        {
            self.store_message(tier, handle, message, targets);
            targets.clear();
        }
        self.turn.targets = by_tier;
        Ok(Accepted { handle: Some(handle), is_journalled })
    }

    /// As the disk fills, the producers of the largest destinations are refused first.
    #[inline]
    fn check_space(&self, bytes: u64, destination_bytes: impl FnOnce() -> u64) -> Result<(), DiskFull> {
        match self.store.space_after(bytes) {
            Space::Full => Err(DiskFull),
            Space::Scarce if destination_bytes() >= self.upkeep.large_destination_bytes => Err(DiskFull),
            _ => Ok(()),
        }
    }

    fn new_handle(&mut self) -> Handle {
        self.last_position += 1;
        Handle(self.last_position)
    }

    #[inline]
    fn store_message(&mut self, tier: Tier, handle: Handle, message: &Message<'_>, targets: &[Target]) {
        let stored = Stored { handle, stored_ms: self.now.wall_ms, message: *message };
        self.store_enqueued(tier, Enqueued { stored, position: handle.0, targets: Cow::Borrowed(targets) });
        self.turn.has_published = true;
    }

    #[inline]
    pub(crate) fn store_enqueued(&mut self, tier: Tier, enqueued: Enqueued<'_>) {
        let fact = Fact::Enqueued(enqueued);
        let location = self.store.append(tier, &fact);
        self.apply_record(fact, location);
    }

    #[inline]
    pub(crate) fn apply_enqueued(&mut self, enqueued: &Enqueued<'_>, location: Location) {
        self.last_position = self.last_position.max(enqueued.position);
        let is_shared = enqueued.targets.len() > 1;
        if is_shared {
            self.references.shared[location.tier()].insert(
                &mut self.store,
                location,
                enqueued.targets.len() as u32,
            );
        }
        for target in enqueued.targets.iter() {
            match *target {
                Target::Queue { queue: id, level } => {
                    // Its definition was in a part of the journal that a repair has skipped.
                    let Some(queue) = self.queues.get_mut(&id) else { continue };
                    queue.add(
                        &mut self.store,
                        Rank::new(level, enqueued.position),
                        Entry { location, is_shared, failures: 0 },
                    );
                    queue.enqueued += 1;
                    if !queue.available.is_empty() && !mem::replace(&mut queue.is_dirty, true) {
                        self.turn.dirty_queues.push(id);
                    }
                }
                Target::Partition { partition, offset } => {
                    self.apply_appended(partition, offset, location, is_shared, enqueued.stored.stored_ms);
                }
            }
        }
    }
}

fn content_bytes(message: &Message<'_>) -> u64 {
    (message.headers.len() + message.body.len()) as u64
}
