//! Which durable messages a consumer may have seen.
//!
//! Deliveries are not journalled, only a mark for each queue that stays ahead of them. After a
//! crash, all below the mark are flagged as redelivered.

use std::ops::Range;

use plaitmq_store::{CommitPoint, Tier};

use crate::durability::fact::Fact;
use crate::{Engine, QueueId};

/// How far the mark may run ahead of deliveries, to save journalling it for each.
const LEAD_MAX: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct Exposure {
    pub journalled_below: u64,
    /// The mark as the last crash left it.
    pub suspect_below: u64,
    /// No delivery may leave before the mark is durable.
    commit_point: CommitPoint,
    /// The positions delivered since the queue last had no consumer.
    run: Option<Range<u64>>,
}

impl Engine {
    /// Moves the mark past a position. The longer a queue has been delivering, the further ahead
    /// it goes.
    #[inline]
    pub(crate) fn expose(&mut self, id: QueueId, position: u64) -> CommitPoint {
        let exposure = &mut self.queue_mut(id).exposure;
        let run = exposure.run.get_or_insert(position..exposure.journalled_below);
        run.end = run.end.max(position + 1);
        if position < exposure.journalled_below {
            return exposure.commit_point;
        }
        let below = position + 1 + position.saturating_sub(run.start).min(LEAD_MAX);
        self.enact(Tier::Durable, Fact::Exposed { queue: id, below });
        let commit_point = self.store.commit_point();
        self.queue_mut(id).exposure.commit_point = commit_point;
        commit_point
    }

    /// Takes the mark back to the last delivery, so that a crash flags no later message.
    pub(crate) fn end_exposure(&mut self, id: QueueId) {
        let exposure = &mut self.queue_mut(id).exposure;
        if let Some(run) = exposure.run.take().filter(|run| run.end < exposure.journalled_below) {
            self.enact(Tier::Durable, Fact::Exposed { queue: id, below: run.end });
        }
    }
}
