//! Repair: copying all that is readable into a new data directory.
//!
//! It goes by the journal's live records and only asks the indexes who still wants each, so a
//! damaged index page loses no message.

use std::borrow::Cow;
use std::sync::Arc;

use plaitmq_store::{Disk, JournalWriter, Limits, Recovery, Result, Tier};

use crate::audit::Index;
use crate::fact::{Enqueued, Fact, Target, stored_message};
use crate::messages::Rank;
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
                    engine.shed_pages_if_due();
                }
            }
            copy.flush(&mut writer, None)?;
        }
        self.copy_parked(&mut copy, &mut writer)?;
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
        let source = &mut self.engine;
        let (mut targets, mut failures) = (Vec::new(), Vec::new());
        for &target in enqueued.targets.iter() {
            let (queue, level) = match target {
                Target::Queue { queue, level, .. } | Target::Delay { queue, level, .. } => (queue, level),
                Target::Partition { partition, offset } => {
                    let state = partition_mut(&mut source.streams, partition);
                    targets
                        .extend(state.is_some_and(|state| state.offsets.contains(&offset)).then_some(target));
                    continue;
                }
            };
            let Some(state) = source.queues.get_mut(&queue) else { continue };
            let rank = Rank::new(level, enqueued.position);
            let entry = state.messages.get_waiting(&mut source.store, rank);
            failures
                .extend(std::iter::repeat_n((queue, rank), entry.map_or(0, |entry| entry.failures.into())));
            targets.extend(
                (entry.is_some() || self.damaged_indexes.contains(&Index::Queue(queue))).then_some(target),
            );
        }
        if !targets.is_empty() {
            copy.store_enqueued(Tier::Durable, Enqueued { targets: Cow::Owned(targets), ..enqueued });
            copy.apply(Fact::Failed(failures.into()));
        }
    }

    /// No record says that it is parked, so these go by their index.
    fn copy_parked(&mut self, copy: &mut Engine, writer: &mut JournalWriter) -> Result<()> {
        let source = &mut self.engine;
        for name in source.lots.keys().cloned().collect::<Vec<_>>() {
            let mut from = 0;
            while let Some(lot) = source.lots.get_mut(&name)
                && let Some((key, mut parked)) = lot.messages.first_from(&mut source.store, from)
            {
                from = key + 1;
                let record = match source.store.load(parked.entry.location) {
                    Err(error) if error.is_damage() => continue,
                    record => record?,
                };
                let fact = Fact::Enqueued(Enqueued {
                    stored: stored_message(&record),
                    position: key,
                    targets: Cow::Borrowed(&[]),
                });
                (parked.entry.location, parked.entry.is_shared) =
                    (copy.store.append(Tier::Durable, &fact), false);
                let copied = copy.lots.entry(name.clone()).or_default();
                copied.untried_from = lot.untried_from;
                copied.messages[Tier::Durable].insert(&mut copy.store, key, parked);
                source.shed_pages_if_due();
                copy.shed_pages_if_due();
                if copy.store.is_congested() {
                    copy.flush(writer, None)?;
                }
            }
        }
        Ok(())
    }
}
