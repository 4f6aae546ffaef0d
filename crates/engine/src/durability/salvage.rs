//! Repair: copying all that is readable into a new data directory.
//!
//! It goes by the journal's live records and only asks the indexes who still wants each, so a
//! damaged index page loses no message.

use std::borrow::Cow;
use std::sync::Arc;

use plaitmq_store::{Disk, JournalWriter, Limits, Location, Recovery, Result, Tier};

use crate::durability::fact::{Enqueued, Fact, Target, stored_message};
use crate::operator::audit::Index;
use crate::queues::entry::{Entry, Flags, Rank};
use crate::queues::messages::Item;
use crate::streams::stream::partition_mut;
use crate::{Audit, Engine, Now, QueueId};

impl Audit {
    /// `target` must be empty, and `salt` a random number.
    pub fn salvage(&mut self, target: Arc<dyn Disk>, limits: Limits, salt: u32) -> Result<()> {
        Recovery::create_if_new(&target, salt)?;
        let (mut copy, recovery) = Engine::replay(target, limits, Now::default(), None)?;
        let mut writer = recovery.finish(&mut copy.store)?;
        self.copy_definitions(&mut copy);
        // Prepared transactions take these again in the copy. Until then they are like any others.
        for messages in self.engine.queues.values_mut().map(|queue| &mut queue.messages) {
            for rank in Vec::from_iter(messages.held.keys().copied()) {
                messages.put_back(&mut self.engine.store, rank, |_| {});
            }
        }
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
        self.copy_strays(&mut copy, &mut writer)?;
        self.copy_parked(&mut copy, &mut writer)?;
        self.engine.prepared_facts().for_each(|fact| copy.apply(fact));
        let source = &mut self.engine;
        source.actions.for_each(&mut source.store, |_, _, action| copy.apply_acted(&action));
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
        source.defining_facts().into_iter().for_each(|fact| copy.apply(fact));
        for (&queue, state) in source.queues.iter() {
            // Where the index is damaged, some messages may come back that were consumed.
            let is_damaged = self.damaged_indexes.contains(&Index::Queue(queue));
            let below = if is_damaged { source.last_position + 1 } else { state.exposure.journalled_below };
            copy.apply(Fact::Exposed { queue, below });
        }
    }

    fn copy_message(&mut self, enqueued: Enqueued<'_>, copy: &mut Engine) {
        let source = &mut self.engine;
        let (mut targets, mut items) = (Vec::new(), Vec::new());
        for &target in enqueued.targets.iter() {
            let (is_indexed, index) = match target {
                Target::Queue { queue, level, .. } | Target::Withheld { queue, level, .. } => {
                    let rank = Rank::new(level, enqueued.position);
                    let item = source.item(queue, rank);
                    let is_indexed = item.is_some();
                    items.extend(item.map(|item| (queue, rank, item)));
                    (is_indexed, Some(Index::Queue(queue)))
                }
                Target::Partition { partition, offset, .. } => {
                    match partition_mut(&mut source.streams, partition) {
                        Some(state) if state.offsets.contains(&offset) => (
                            state.entries.get(&mut source.store, offset).is_some(),
                            Some(Index::Partition(partition)),
                        ),
                        _ => (false, None),
                    }
                }
            };
            targets.extend(
                (is_indexed || index.is_some_and(|index| self.damaged_indexes.contains(&index)))
                    .then_some(target),
            );
        }
        if targets.is_empty() {
            return;
        }
        let is_shared = targets.len() > 1;
        copy.store_enqueued(Tier::Durable, Enqueued { targets: Cow::Owned(targets), ..enqueued });
        // The index knows what has happened to it since.
        for (queue, rank, mut item) in items {
            let messages = &mut copy.queues.get_mut(&queue).expect("its definition was copied").messages;
            let fresh = messages.remove(&mut copy.store, rank).expect("just stored");
            move_entry(&mut item.entry, fresh.entry.location, is_shared);
            messages.add(&mut copy.store, rank, item);
        }
    }

    /// An undo can put a message into a queue that its record does not name.
    fn copy_strays(&mut self, copy: &mut Engine, writer: &mut JournalWriter) -> Result<()> {
        let source = &mut self.engine;
        let is_short =
            |id: &&QueueId| copy.queues[*id].messages.unheld() < source.queues[*id].messages.unheld();
        for id in source.queues.keys().filter(is_short).copied().collect::<Vec<_>>() {
            let mut from = Rank::FIRST;
            while let Some((rank, entry)) = source
                .queues
                .get_mut(&id)
                .and_then(|queue| queue.messages.first_unheld(&mut source.store, from))
            {
                from = Rank(rank.0 + 1);
                if copy.item(id, rank).is_none()
                    && let Some(location) = copy_record(source, entry.location, copy, writer)?
                {
                    let mut item = source.item(id, rank).expect("just seen");
                    move_entry(&mut item.entry, location, false);
                    copy.queues.get_mut(&id).expect("just compared").messages.add_back(
                        &mut copy.store,
                        rank,
                        item,
                    );
                }
            }
        }
        Ok(())
    }

    /// No record says that it is parked, so these go by their index.
    fn copy_parked(&mut self, copy: &mut Engine, writer: &mut JournalWriter) -> Result<()> {
        let source = &mut self.engine;
        for site in source.lots.keys().cloned().collect::<Vec<_>>() {
            let mut from = 0;
            while let Some(lot) = source.lots.get_mut(&site)
                && let Some((key, mut parked)) = lot.messages.first_from(&mut source.store, from)
            {
                from = key + 1;
                let (grave, untried_from) =
                    (lot.graves[Tier::Durable as usize].share(parked.entry.grave), lot.untried_from);
                let Some(location) = copy_record(source, parked.entry.location, copy, writer)? else {
                    continue;
                };
                move_entry(&mut parked.entry, location, false);
                let copied = copy.lots.entry(site.clone()).or_default();
                copied.untried_from = untried_from;
                copied.add(&mut copy.store, key, parked, grave);
            }
        }
        Ok(())
    }
}

impl Engine {
    fn item(&mut self, queue: QueueId, rank: Rank) -> Option<Item> {
        let messages = &mut self.queues.get_mut(&queue)?.messages;
        let entry = messages.get(&mut self.store, rank)?;
        let grave = messages.graves[entry.tier() as usize].share(entry.grave);
        Some(Item { entry, note: messages.note(&mut self.store, rank, &entry), grave })
    }
}

fn move_entry(entry: &mut Entry, location: Location, is_shared: bool) {
    entry.location = location;
    entry.flags.set(Flags::SHARED, is_shared);
}

/// `None` if it is damaged.
fn copy_record(
    source: &mut Engine,
    location: Location,
    copy: &mut Engine,
    writer: &mut JournalWriter,
) -> Result<Option<Location>> {
    source.shed_pages_if_due();
    copy.shed_pages_if_due();
    if copy.store.is_congested() {
        copy.flush(writer, None)?;
    }
    let record = match source.store.load(location) {
        Err(error) if error.is_damage() => return Ok(None),
        record => record?,
    };
    let fact = Fact::Enqueued(Enqueued {
        stored: stored_message(&record),
        position: 0,
        targets: Cow::Borrowed(&[]),
    });
    Ok(Some(copy.store.append(Tier::Durable, &fact)))
}
