//! Messages that expire or fall due, and queues that go when unused.

use std::collections::BTreeSet;
use std::mem;

use plaitmq_message::Cause;
use plaitmq_store::NEVER;

use crate::deaths::lot::Reason;
use crate::queues::entry::{Flags, Rank};
use crate::queues::queue::Queue;
use crate::{Engine, QueueId, TransactionId};

/// One timer of each kind for a queue. Its own maps know which message is due.
#[derive(Default)]
pub(crate) struct Timers {
    /// By wall time, since a message's expiry outlives the process.
    expiries: BTreeSet<(u64, QueueId)>,
    unused: BTreeSet<(u64, QueueId)>,
    pub inquiries: BTreeSet<(u64, TransactionId)>,
}

impl Timers {
    pub fn forget(&mut self, id: QueueId, queue: &Queue) {
        self.expiries.remove(&(queue.expiry_timer_ms, id));
        self.unused.remove(&(queue.unused_timer_ms, id));
    }
}

fn reset(timers: &mut BTreeSet<(u64, QueueId)>, id: QueueId, current_ms: &mut u64, due_ms: u64) {
    if *current_ms != due_ms {
        timers.remove(&(mem::replace(current_ms, due_ms), id));
        timers.extend((due_ms != NEVER).then_some((due_ms, id)));
    }
}

fn first_due(timers: &BTreeSet<(u64, QueueId)>, now_ms: u64) -> Option<QueueId> {
    timers.first().filter(|(due_ms, _)| *due_ms <= now_ms).map(|(_, id)| *id)
}

impl Engine {
    /// Starts the time after which an unused queue goes, again.
    pub fn mark_used(&mut self, id: QueueId) {
        let queue = self.queues.get_mut(&id).expect("the queue exists");
        let unused_ms_max = queue.settings.unused_ms_max.filter(|_| queue.consumers.is_empty());
        let due_ms = unused_ms_max.map_or(NEVER, |max| self.now.steady_ms.saturating_add(max));
        reset(&mut self.timers.unused, id, &mut queue.unused_timer_ms, due_ms);
    }

    pub(crate) fn delete_unused_queues(&mut self) {
        while let Some(id) = first_due(&self.timers.unused, self.now.steady_ms) {
            self.delete_queue(id);
        }
    }

    pub(crate) fn has_expired_messages(&self) -> bool {
        first_due(&self.timers.expiries, self.now.wall_ms).is_some()
    }

    /// Expires up to `limit` messages, of any queues.
    pub(crate) fn expire_due(&mut self, mut limit: usize) {
        while let Some(id) = first_due(&self.timers.expiries, self.now.wall_ms).filter(|_| limit > 0) {
            limit = limit.saturating_sub(self.expire(id, limit).max(1));
        }
    }

    /// Expires or releases about `limit` of a queue's messages at the most, and sets its timer. Returns how many.
    #[inline]
    pub(crate) fn expire(&mut self, id: QueueId, limit: usize) -> usize {
        let mut count = 0;
        loop {
            let queue = self.queues.get_mut(&id).expect("the queue exists");
            let earliest_ms = queue.messages.earliest_ms();
            if count >= limit || earliest_ms > self.now.wall_ms {
                reset(&mut self.timers.expiries, id, &mut queue.expiry_timer_ms, earliest_ms);
                return count;
            }
            for (rank, entry) in queue.messages.next_due(&mut self.store, self.now.wall_ms) {
                if entry.is(Flags::WITHHELD) {
                    self.park(id, rank, entry.tier(), Reason::Due, &[]);
                } else if entry.expires_ms.is_some_and(|ms| ms.get() <= self.now.wall_ms) {
                    self.kill(id, rank, &entry, Cause::Expired, &[]);
                } else {
                    // A replay gets here too, by the same timer.
                    self.apply_hastened(id, rank);
                }
                count += 1;
            }
        }
    }

    pub(crate) fn apply_hastened(&mut self, id: QueueId, rank: Rank) {
        if let Some(queue) = self.queues.get_mut(&id) {
            queue.messages.put_back(&mut self.store, rank, |entry| entry.not_before_ms = None);
            self.mark_dirty(id);
        }
    }
}
