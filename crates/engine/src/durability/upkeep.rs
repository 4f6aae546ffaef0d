//! Work that no client asks for: timers, releasing what was discarded, paging and checkpoints.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use plaitmq_message::Selector;
use plaitmq_store::{Chore, JournalWriter, Result, Space};

use crate::{Engine, Partition, QueueId, Site};

/// How often leases, waiting reads and retention are looked at.
const ROUND_MS: u64 = 250;
/// Messages released in one step, which bounds how long it holds everyone up.
const STEP_MESSAGES: usize = 2048;
/// Fewer, since each may be on a page of its own.
const STEP_EXPIRIES: usize = 256;

#[derive(Default)]
pub(crate) struct Upkeep {
    next_round_ms: u64,
    /// Partitions that this round has yet to trim.
    untrimmed: Vec<Partition>,
    /// Queues whose dispatch stopped at a long run of expired messages.
    pub postponed: BTreeSet<QueueId>,
    pub is_stopping: bool,
    /// It then only releases what is deleted, and runs chores.
    pub is_following: bool,
    pub last_errand: Option<Site>,
    /// The selections that wait for an errand.
    pub searches: VecDeque<(QueueId, Arc<Selector>)>,
    pub is_turn_of_lots: bool,
    /// What queues that are gone had enqueued and dequeued.
    pub past_throughput: (u64, u64),
    /// While the disk is low, the size from which a destination counts as one of the largest.
    pub large_destination_bytes: u64,
}

impl Engine {
    /// Call this many times a second. It also starts the sync of facts that nobody waits for.
    pub fn tick(&mut self) {
        let is_round_due = self.now.steady_ms >= self.upkeep.next_round_ms;
        if is_round_due {
            self.upkeep.next_round_ms = self.now.steady_ms + ROUND_MS;
            self.streams.retain(|_, stream| !stream.is_deleted || stream.bytes() > 0);
        }
        if self.upkeep.is_following {
            return;
        }
        if is_round_due {
            self.close_old_bins();
            let partitions = self.all_partitions();
            for &partition in &partitions {
                self.expire_locks(partition);
                self.answer_waiting_reads(partition, self.now.steady_ms);
            }
            if self.upkeep.untrimmed.is_empty() {
                self.upkeep.untrimmed = partitions;
            }
        }
        self.delete_unused_queues();
        self.make_inquiries();
        if self.store.space() != Space::Ample {
            let queues = self.queues.values().map(|queue| queue.messages.record_bytes());
            let largest = queues.chain(self.streams.values().map(|stream| stream.bytes())).max();
            self.upkeep.large_destination_bytes = largest.unwrap_or(0) / 2 + 1;
        }
        self.store.commit_point();
    }

    /// Whether [`Engine::sweep`] or [`Engine::next_errand`] has something to do.
    pub fn needs_sweep(&self) -> bool {
        let upkeep = &self.upkeep;
        let has_facts_to_make = self.has_expired_messages()
            || self.has_errand()
            || !upkeep.untrimmed.is_empty()
            || !upkeep.postponed.is_empty();
        self.has_closed_bin() || has_facts_to_make && !upkeep.is_following
    }

    /// Expires or releases a few messages: few enough that nobody waits long for it.
    pub fn sweep(&mut self) {
        if self.upkeep.is_following {
            return self.empty_closed_bins(STEP_MESSAGES);
        }
        self.expire_due(STEP_EXPIRIES);
        std::mem::take(&mut self.upkeep.postponed).into_iter().for_each(|queue| self.mark_dirty(queue));
        self.empty_closed_bins(STEP_MESSAGES);
        while self
            .upkeep
            .untrimmed
            .last()
            .copied()
            .is_some_and(|partition| !self.trim(partition, STEP_MESSAGES))
        {
            self.upkeep.untrimmed.pop();
        }
    }

    /// Run it, and give it back to the store, before asking for another.
    pub fn next_chore(&mut self) -> Option<Chore> {
        if self.store.is_checkpoint_due(self.now.steady_ms) {
            return Some(self.checkpoint());
        }
        self.store.next_chore(self.now.steady_ms)
    }

    /// What clients hold from now on comes back flagged, but has not failed: that was not its fault.
    pub fn begin_stop(&mut self) {
        self.upkeep.is_stopping = true;
        for queue in self.queues.values_mut() {
            let held_below = queue.messages.held.keys().map(|rank| rank.position() + 1).max();
            queue.exposure.suspect_below = queue.exposure.suspect_below.max(held_below.unwrap_or(0));
        }
    }

    /// The checkpoint for a clean stop, once all clients are gone. The next start flags no message
    /// that came after the last one held.
    pub fn final_checkpoint(&mut self) -> Chore {
        if self.clients.is_empty() {
            self.queues
                .values_mut()
                .for_each(|queue| queue.exposure.journalled_below = queue.exposure.suspect_below);
        }
        self.checkpoint()
    }

    /// Does all pending disk work on this thread, for a caller that has no others.
    pub fn flush(&mut self, writer: &mut JournalWriter, mut chore: Option<Chore>) -> Result<()> {
        loop {
            self.store.commit_point();
            while let Some(batch) = self.store.take_batch() {
                writer.write(&batch)?;
                self.store.batch_synced(&batch);
            }
            if let Some(mut chore) = chore {
                let outcome = chore.run(self.store.files());
                self.store.finish_chore(chore);
                outcome?;
            }
            chore = self.next_chore();
            if chore.is_none() {
                return Ok(());
            }
        }
    }

    pub(crate) fn shed_pages_if_due(&mut self) {
        if self.store.should_shed_pages() {
            self.visit_maps(|map, store| map.shed(store));
        }
    }

    pub(crate) fn checkpoint(&mut self) -> Chore {
        let state = postcard::to_stdvec(&self.snapshot()).expect("facts serialize");
        self.store.checkpoint_chore(self.now.steady_ms, state)
    }
}
