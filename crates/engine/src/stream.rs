//! Streams: partitions of retained messages, read by offset.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use plaitmq_store::{Location, PagedMap, Tier};
use serde::{Deserialize, Serialize};

use crate::definition::Definition;
use crate::fact::Fact;
use crate::group::Cursor;
use crate::{ClientId, Engine, Entries, Event, HostId, StreamId};

/// Names one partition of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    pub stream: StreamId,
    pub index: u32,
}

/// A request for a partition's messages, answered once with [`Event::Entries`].
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub client: ClientId,
    /// Comes back in the answer.
    pub token: u64,
    pub offset: u64,
    pub count_max: usize,
    /// The first message comes whatever its size.
    pub bytes_max: u64,
    /// At the partition's end, wait for a message until this steady time.
    pub wait_until_ms: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StreamEntry {
    pub location: Location,
    pub is_shared: bool,
    pub stored_ms: u64,
}

impl plaitmq_store::Value for StreamEntry {}

pub(crate) struct Stream {
    pub host: HostId,
    pub name: Arc<str>,
    pub partitions: Vec<PartitionState>,
    /// Each known group's place in each partition.
    pub groups: BTreeMap<Arc<str>, Vec<Cursor>>,
}

pub(crate) struct PartitionState {
    pub entries: PagedMap<u64, StreamEntry>,
    /// The end is the next offset to give out. Only a repair leaves holes within.
    pub offsets: Range<u64>,
    pub bytes: u64,
    waiting: Vec<Read>,
}

impl Stream {
    pub fn new(host: HostId, name: Arc<str>, partitions: u32) -> Self {
        let empty = |_| PartitionState {
            entries: PagedMap::new(Tier::Durable),
            offsets: 0..0,
            bytes: 0,
            waiting: Vec::new(),
        };
        Self { host, name, partitions: (0..partitions).map(empty).collect(), groups: BTreeMap::new() }
    }

    pub fn bytes(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.bytes).sum()
    }
}

/// Borrows only the streams, so that the store can be used beside it.
pub(crate) fn partition_mut(
    streams: &mut BTreeMap<StreamId, Stream>,
    partition: Partition,
) -> Option<&mut PartitionState> {
    streams.get_mut(&partition.stream)?.partitions.get_mut(partition.index as usize)
}

impl Engine {
    pub fn find_stream(&self, host: HostId, name: &str) -> Option<StreamId> {
        self.hosts[&host].streams.get(name).copied()
    }

    /// The name must be free.
    pub fn create_stream(&mut self, host: HostId, name: &str, partitions: u32) -> StreamId {
        assert!(self.find_stream(host, name).is_none(), "stream {name:?} exists");
        let id = StreamId(self.new_id());
        self.enact(
            Tier::Durable,
            Fact::Defined(Definition::Stream { id, host, name: name.into(), partitions }),
        );
        self.groups_awaiting(host, name).into_iter().for_each(|group| self.follow(&group, id));
        id
    }

    pub fn partition_count(&self, stream: StreamId) -> u32 {
        self.streams[&stream].partitions.len() as u32
    }

    /// From the lowest offset that is kept to the next that will be given out.
    pub fn offsets(&self, partition: Partition) -> Range<u64> {
        self.streams[&partition.stream].partitions[partition.index as usize].offsets.clone()
    }

    /// When the first message at or after an offset was stored.
    pub fn stored_ms(&mut self, partition: Partition, offset: u64) -> Option<u64> {
        let entries = &mut partition_mut(&mut self.streams, partition)?.entries;
        entries.first_from(&mut self.store, Some(offset)).map(|(_, entry)| entry.stored_ms)
    }

    /// The first offset stored at or after a time, or the partition's end.
    pub fn offset_at(&mut self, partition: Partition, wall_ms: u64) -> u64 {
        let Range { mut start, mut end } = self.offsets(partition);
        while start < end {
            let middle = start.midpoint(end);
            if self.stored_ms(partition, middle).is_some_and(|stored_ms| stored_ms < wall_ms) {
                start = middle + 1;
            } else {
                end = middle;
            }
        }
        start
    }

    pub fn read(&mut self, partition: Partition, read: Read) {
        let state = partition_mut(&mut self.streams, partition).expect("the partition exists");
        if read.offset == state.offsets.end && read.wait_until_ms > self.now.steady_ms {
            state.waiting.push(read);
        } else {
            self.answer_read(partition, read);
        }
    }

    /// Answers the reads that wait until `steady_ms` at the latest.
    pub(crate) fn answer_waiting_reads(&mut self, partition: Partition, steady_ms: u64) {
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
        let state = partition_mut(&mut self.streams, partition).expect("the partition exists");
        let (mut offsets, mut locations, mut bytes) = (Vec::new(), Vec::new(), 0);
        if state.offsets.contains(&read.offset) {
            state.entries.scan(&mut self.store, Some(read.offset), |offset, entry| {
                bytes += entry.location.bytes();
                if !offsets.is_empty() && (offsets.len() >= read.count_max || bytes > read.bytes_max) {
                    return ControlFlow::Break(());
                }
                offsets.push(offset);
                locations.push(entry.location);
                ControlFlow::Continue(())
            });
        }
        // The answer names the partition's end, which must not be taken back by a crash.
        let last = state.entries.get(&mut self.store, state.offsets.end.saturating_sub(1));
        let commit_point = last.map(|entry| entry.location.commit_point()).unwrap_or_default();
        self.store.await_commit(commit_point);
        let available = state.offsets.clone();
        self.client_mut(read.client).room_bytes -=
            locations.iter().map(|location| location.bytes() as i64).sum::<i64>();
        let records = locations.into_iter().map(|location| self.store.record(location)).collect();
        let entries = Entries { token: read.token, partition, available, offsets, records, commit_point };
        self.send_event(read.client, Event::Entries(Box::new(entries)));
    }

    pub(crate) fn all_partitions(&self) -> Vec<Partition> {
        let partitions = |(&stream, state): (_, &Stream)| {
            (0..state.partitions.len() as u32).map(move |index| Partition { stream, index })
        };
        self.streams.iter().flat_map(partitions).collect()
    }

    pub(crate) fn apply_appended(
        &mut self,
        partition: Partition,
        offset: u64,
        location: Location,
        is_shared: bool,
        stored_ms: u64,
    ) {
        let Some(state) = partition_mut(&mut self.streams, partition) else { return };
        state.entries.insert(&mut self.store, offset, StreamEntry { location, is_shared, stored_ms });
        state.offsets.end = offset + 1;
        state.bytes += location.bytes();
        if !state.waiting.is_empty() && self.turn.grown_partitions.last() != Some(&partition) {
            self.turn.grown_partitions.push(partition);
        }
    }

    pub(crate) fn apply_trimmed(&mut self, partition: Partition, below: u64) {
        let Some(state) = partition_mut(&mut self.streams, partition) else { return };
        while let Some((_, entry)) =
            state.entries.first(&mut self.store).filter(|(offset, _)| *offset < below)
        {
            state.entries.pop_first(&mut self.store);
            state.bytes -= entry.location.bytes();
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
        state.offsets = below..state.offsets.end.max(below);
    }
}
