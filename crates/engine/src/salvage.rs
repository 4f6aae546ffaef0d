//! Repair: copying all that is readable into a new data directory.
//!
//! It goes by the journal's live records and only asks the indexes who still wants each, so a
//! damaged index page loses no message.

use std::borrow::Cow;
use std::sync::Arc;

use plaitmq_store::{Disk, Limits, Recovery, Result, Tier};

use crate::audit::Index;
use crate::fact::{Enqueued, Fact, Target};
use crate::queue::Rank;
use crate::stream::partition_mut;
use crate::{Audit, Engine, Now};

impl Audit {
    /// `target` must be empty, and `salt` a random number.
    pub fn salvage(&mut self, target: Arc<dyn Disk>, limits: Limits, salt: u32) -> Result<()> {
        Recovery::create_if_new(&target, salt)?;
        let (mut copy, recovery) = Engine::replay(target, limits, Now::default(), None)?;
        let mut writer = recovery.finish(&mut copy.store)?;
        self.copy_definitions(&mut copy);
        for part in self.engine.store.journal_parts() {
            for (_, record) in self.engine.store.salvage(part)? {
                if let Some(Fact::Enqueued(enqueued)) = record.try_decode() {
                    self.copy_message(enqueued, &mut copy);
                }
                for engine in [&mut self.engine, &mut copy] {
                    engine.end_turn().for_each(drop);
                }
            }
            copy.flush(&mut writer, None)?;
        }
        // No offset is given out twice, even if the last messages were lost.
        for partition in copy.all_partitions() {
            partition_mut(&mut copy.streams, partition).expect("just listed").offsets =
                self.engine.offsets(partition);
        }
        let checkpoint = copy.checkpoint();
        copy.flush(&mut writer, Some(checkpoint))
    }

    /// The last checkpoint makes these durable.
    fn copy_definitions(&self, copy: &mut Engine) {
        let source = &self.engine;
        (copy.last_id, copy.last_position) = (source.last_id, source.last_position);
        source.definitions().for_each(|definition| copy.apply(Fact::Defined(definition)));
        source
            .all_partitions()
            .into_iter()
            .flat_map(|partition| source.cursor_facts(partition))
            .for_each(|fact| copy.apply(fact));
        for (&queue, state) in &source.queues {
            // Where the index is damaged, some messages may come back that were consumed.
            let is_damaged = self.damaged_indexes.contains(&Index::Queue(queue));
            let below = if is_damaged { source.last_position + 1 } else { state.exposure.journalled_below };
            copy.apply(Fact::Exposed { queue, below });
        }
    }

    fn copy_message(&mut self, enqueued: Enqueued<'_>, copy: &mut Engine) {
        let (source, position) = (&mut self.engine, enqueued.position);
        let (mut targets, mut failures, mut parked) = (Vec::new(), Vec::new(), Vec::new());
        for &target in enqueued.targets.iter() {
            let is_wanted = match target {
                Target::Queue { queue, level } => {
                    let rank = Rank::new(level, position);
                    let entry = source
                        .queues
                        .get_mut(&queue)
                        .and_then(|state| state.ready[Tier::Durable].get(&mut source.store, rank));
                    failures.extend(std::iter::repeat_n(
                        (queue, rank),
                        entry.map_or(0, |entry| entry.failures) as usize,
                    ));
                    entry.is_some()
                        || self.damaged_indexes.contains(&Index::Queue(queue))
                            && source.queues.contains_key(&queue)
                }
                Target::Partition { partition, offset } => partition_mut(&mut source.streams, partition)
                    .is_some_and(|state| state.offsets.contains(&offset)),
            };
            targets.extend(is_wanted.then_some(target));
        }
        for (key, lot) in &mut source.parked {
            parked.extend(
                lot[Tier::Durable].get(&mut source.store, position).map(|message| (key.clone(), message)),
            );
        }
        if !targets.is_empty() {
            copy.store_enqueued(Tier::Durable, Enqueued { targets: Cow::Owned(targets), ..enqueued });
            copy.apply(Fact::Failed(failures.into()));
        }
        for (key, mut message) in parked {
            let fact = Fact::Enqueued(Enqueued { targets: Cow::Borrowed(&[]), ..enqueued });
            (message.entry.location, message.entry.is_shared) =
                (copy.store.append(Tier::Durable, &fact), false);
            copy.parked.entry(key).or_default()[Tier::Durable].insert(&mut copy.store, position, message);
        }
    }
}
