//! How long streams keep their messages.

use std::ops::ControlFlow;

use plaitmq_store::{Space, Tier};

use crate::durability::fact::Fact;
use crate::{DropReason, Engine, Partition};

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// How long a message stays, and after that until every known group has consumed it.
    pub keep_ms: u64,
    /// Older messages go, consumed or not.
    pub age_ms_max: Option<u64>,
    /// A partition's oldest messages go while it is larger than this, consumed or not.
    pub partition_bytes_max: Option<u64>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep_ms: 72 * 3_600_000, age_ms_max: None, partition_bytes_max: None }
    }
}

impl Engine {
    /// Drops up to `limit` messages that retention lets go, and says whether there may be more.
    pub(crate) fn trim(&mut self, partition: Partition, limit: usize) -> bool {
        let Some(stream) = self.streams.get_mut(&partition.stream) else { return false };
        let index = partition.index as usize;
        let consumed_below = stream.groups.values().map(|cursors| cursors[index].offset.unwrap_or(0)).min();
        let annex = self.queues.get(&stream.annex);
        let time_to_live_ms = annex.and_then(|annex| annex.settings.time_to_live_ms);
        let is_disk_low = self.store.space() != Space::Ample;
        let (retention, state) = (self.retention, &mut stream.partitions[index]);
        let (mut below, mut bytes, mut count) = (state.offsets.start, state.bytes, 0);
        state.entries.scan(&mut self.store, None, |offset, entry| {
            let age_ms = self.now.wall_ms.saturating_sub(entry.stored_ms);
            let is_spent = match consumed_below {
                // On a low disk, what every group has consumed goes before any producer is refused.
                Some(consumed_below) => {
                    offset < consumed_below && (age_ms >= retention.keep_ms || is_disk_low)
                }
                // A dead letter waits for someone to deal with it.
                None => age_ms >= retention.keep_ms && entry.grave.is_none(),
            };
            let is_forced = stream.is_deleted
                || time_to_live_ms.is_some_and(|max| age_ms >= max)
                || retention.age_ms_max.is_some_and(|max| age_ms >= max)
                || retention.partition_bytes_max.is_some_and(|max| bytes > max);
            if count == limit || !(is_spent || is_forced) {
                return ControlFlow::Break(());
            }
            (below, bytes, count) = (offset + 1, bytes - entry.location.bytes(), count + 1);
            ControlFlow::Continue(())
        });
        if count == 0 {
            return false;
        }
        let (first, mut skipped) = (state.offsets.start, 0);
        for (group, cursors) in &stream.groups {
            let missed = cursors[index].offset.unwrap_or(0).max(first)..below;
            if !missed.is_empty() {
                tracing::warn!(stream = ?stream.site.name, partition = index, ?group, offsets = ?missed, "a hard retention limit dropped messages that the group had not consumed");
                skipped = skipped.max(missed.end - missed.start);
            }
        }
        if !stream.is_deleted {
            self.count_drops(DropReason::ForcedSkip, skipped);
            self.count_drops(DropReason::Retention, (count as u64).saturating_sub(skipped));
        }
        self.enact(Tier::Durable, Fact::Trimmed { partition, below });
        count == limit
    }
}
