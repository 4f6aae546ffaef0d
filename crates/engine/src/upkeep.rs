//! Work that no client asks for: timers, releasing what was discarded, paging and checkpoints.

use plaitmq_store::{Chore, JournalWriter, Result, Space};

use crate::{Engine, Partition};

/// How often leases, waiting reads and retention are looked at.
const ROUND_MS: u64 = 250;
/// Messages released in one step, which bounds how long it holds everyone up.
const STEP_MESSAGES: usize = 2048;

#[derive(Default)]
pub(crate) struct Upkeep {
    next_round_ms: u64,
    /// Partitions that this round has yet to trim.
    untrimmed: Vec<Partition>,
    /// While the disk is low, the size from which a destination counts as one of the largest.
    pub large_destination_bytes: u64,
}

impl Engine {
    /// Call this many times a second. It also starts the sync of facts that nobody waits for.
    pub fn tick(&mut self) {
        if self.now.steady_ms >= self.upkeep.next_round_ms {
            self.upkeep.next_round_ms = self.now.steady_ms + ROUND_MS;
            let partitions = self.all_partitions();
            for &partition in &partitions {
                self.expire_locks(partition);
                self.answer_waiting_reads(partition, self.now.steady_ms);
            }
            if self.upkeep.untrimmed.is_empty() {
                self.upkeep.untrimmed = partitions;
            }
        }
        if self.store.space() != Space::Ample {
            let queues = self.queues.values().map(|queue| queue.total_bytes());
            let largest = queues.chain(self.streams.values().map(|stream| stream.bytes())).max();
            self.upkeep.large_destination_bytes = largest.unwrap_or(0) / 2 + 1;
        }
        self.store.commit_point();
    }

    /// Releases a few messages that nothing keeps any more, and says whether to call again.
    pub fn sweep(&mut self) -> bool {
        self.references.sweep(&mut self.store, STEP_MESSAGES);
        while let Some(&partition) = self.upkeep.untrimmed.last() {
            if self.trim(partition, STEP_MESSAGES) {
                return true;
            }
            self.upkeep.untrimmed.pop();
        }
        !self.references.discarded.is_empty()
    }

    /// Run it, and give it back to the store, before asking for another.
    pub fn next_chore(&mut self) -> Option<Chore> {
        if self.store.is_checkpoint_due(self.now.steady_ms) {
            return Some(self.checkpoint());
        }
        self.store.next_chore(self.now.steady_ms)
    }

    /// The checkpoint for a clean stop, once all clients are gone. It knows exactly which messages
    /// were delivered, so the next start flags no others.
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

    pub(crate) fn shed_pages(&mut self) {
        let store = &mut self.store;
        self.queues.values_mut().for_each(|queue| queue.ready.shed(store));
        self.parked.values_mut().for_each(|parked| parked.shed(store));
        let partitions = self.streams.values_mut().flat_map(|stream| &mut stream.partitions);
        partitions.for_each(|partition| partition.entries.shed(store));
        self.references.shared.shed(store);
        self.references.discarded.iter_mut().for_each(|map| map.shed(store));
    }

    pub(crate) fn checkpoint(&mut self) -> Chore {
        let state = postcard::to_stdvec(&self.snapshot()).expect("facts serialize");
        self.store.checkpoint_chore(self.now.steady_ms, state)
    }
}
