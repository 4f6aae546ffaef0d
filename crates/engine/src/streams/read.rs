//! Reading a partition from an offset on, waiting at its end if asked.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use plaitmq_message::{Message, Name, Readers, Selector, TAG};
use serde::{Deserialize, Serialize};

use crate::event::Entry;
use crate::streams::stream::{Marks, partition_mut};
use crate::{ClientId, Engine, Entries, Event, Partition};

/// How many entries one read may pass over.
const SKIPPED_MAX: usize = 8192;

/// Which of a stream's messages a consumer wants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Filter {
    #[default]
    All,
    Tags(Arc<BTreeSet<String>>),
    Selector(Arc<Selector>),
}

impl Filter {
    #[inline]
    pub fn accepts(&self, readers: &Readers, message: &Message<'_>) -> bool {
        match self {
            Self::All => true,
            Self::Tags(tags) => {
                let tag = readers.property(message, &Name::Header(TAG.into()));
                tag.as_ref().and_then(|tag| tag.text()).is_some_and(|tag| tags.contains(tag))
            }
            Self::Selector(selector) => readers.selects(selector, message, 0),
        }
    }

    /// The marks of all that some filters may accept, if those tell.
    pub(crate) fn marks<'a>(filters: impl IntoIterator<Item = &'a Self>) -> Option<BTreeSet<u32>> {
        let mut marks = BTreeSet::new();
        for filter in filters {
            let Self::Tags(tags) = filter else { return None };
            marks.extend(tags.iter().map(|tag| Marks::of_tag(tag)));
        }
        Some(marks)
    }
}

impl std::fmt::Display for Filter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::All => formatter.write_str("*"),
            Self::Tags(tags) => {
                formatter.write_str(&Vec::from_iter(tags.iter().map(String::as_str)).join(" || "))
            }
            Self::Selector(selector) => formatter.write_str(selector.text()),
        }
    }
}

/// A request for a partition's messages, answered once with [`Event::Entries`].
#[derive(Clone, Debug)]
pub struct Read {
    pub client: ClientId,
    /// Comes back in the answer.
    pub token: u64,
    pub group: Arc<str>,
    /// The answer may hold messages that it does not accept, since only their marks are looked at.
    pub filter: Filter,
    pub offset: u64,
    pub count_max: usize,
    /// The first message comes whatever its size.
    pub bytes_max: u64,
    /// With nothing to read, wait for a message until this steady time.
    pub wait_until_ms: u64,
}

impl Engine {
    pub fn read(&mut self, partition: Partition, read: Read) {
        let is_held_up = self.note_read(partition, &read).is_none()
            && (read.offset == self.offsets(partition).end || self.is_paused(partition));
        if is_held_up && read.wait_until_ms > self.now.steady_ms {
            partition_mut(&mut self.streams, partition).expect("the partition exists").waiting.push(read);
        } else {
            self.answer_read(partition, read);
        }
    }

    /// Answers the reads that wait until `steady_ms` at the latest.
    pub(crate) fn answer_waiting_reads(&mut self, partition: Partition, mut steady_ms: u64) {
        if self.is_paused(partition) {
            steady_ms = steady_ms.min(self.now.steady_ms);
        }
        let Some(state) = partition_mut(&mut self.streams, partition) else { return };
        state.waiting.retain(|read| self.clients.contains_key(&read.client));
        let due: Vec<_> = state.waiting.extract_if(.., |read| read.wait_until_ms <= steady_ms).collect();
        due.into_iter().for_each(|read| self.answer_read(partition, read));
    }

    pub(crate) fn answer_read(&mut self, partition: Partition, read: Read) {
        let client = self.client_mut(read.client);
        if client.room_bytes <= 0 {
            return client.starved_reads.push_back((partition, read));
        }
        let mut entries = Entries::empty(read.token, partition, read.offset);
        if self.has_partition(partition) {
            entries.available = self.offsets(partition);
            let nearest = read.offset.clamp(entries.available.start, entries.available.end);
            entries.moved_to =
                self.pending_reset(partition, &read).or((nearest != read.offset).then_some(nearest));
            if entries.moved_to.is_none() && !self.is_paused(partition) {
                self.fill(&mut entries, &read);
            }
            // The answer names the partition's end, which must not be taken back by a crash.
            let state = partition_mut(&mut self.streams, partition).expect("just seen");
            let last = state.entries.last(&mut self.store);
            entries.commit_point = last.map(|(_, entry)| entry.location.commit_point()).unwrap_or_default();
            self.store.await_commit(entries.commit_point);
        } else {
            entries.moved_to = Some(0);
        }
        self.send_event(read.client, Event::Entries(Box::new(entries)));
    }

    fn fill(&mut self, entries: &mut Entries, read: &Read) {
        entries.rivals = self.rival_filters(entries.partition.stream, read);
        let marks = Filter::marks(entries.rivals.iter().chain([&read.filter]));
        let state = partition_mut(&mut self.streams, entries.partition).expect("the partition exists");
        let (mut locations, mut bytes, mut skipped) = (Vec::new(), 0, 0);
        let stop = state.entries.scan(&mut self.store, Some(read.offset), |offset, entry| {
            let is_full =
                locations.len() >= read.count_max || bytes + entry.location.bytes() > read.bytes_max;
            if is_full && !locations.is_empty() || skipped == SKIPPED_MAX {
                return ControlFlow::Break(offset);
            } else if marks.as_ref().is_some_and(|marks| !marks.contains(&entry.marks.tag)) {
                skipped += 1;
            } else {
                bytes += entry.location.bytes();
                entries.entries.push(Entry { offset, position: entry.position });
                locations.push(entry.location);
            }
            ControlFlow::Continue(())
        });
        entries.next_offset = stop.unwrap_or(entries.available.end);
        entries.records = locations.into_iter().map(|location| self.store.record(location)).collect();
        self.client_mut(read.client).room_bytes -= bytes as i64;
        self.note_pulled(entries.partition, &read.group, entries.next_offset);
    }

    fn is_paused(&self, partition: Partition) -> bool {
        let annex = self.streams.get(&partition.stream).and_then(|stream| self.queues.get(&stream.annex));
        annex.is_some_and(|annex| annex.settings.pauses.consumption.is_some())
    }
}
