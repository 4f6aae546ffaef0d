//! Streams: partitions of retained messages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use plaitmq_message::{KEYS, Message, Name, TAG};
use plaitmq_store::{Location, PagedMap, Tier, Value};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::deaths::graves::{Grave, Graves};
use crate::definition::Definition;
use crate::durability::fact::{Fact, Target};
use crate::streams::cursor::Cursor;
use crate::{DropReason, Engine, GraveId, HostId, QueueId, Read, Site, SiteKind, StreamId, StreamSettings};

/// Names one partition of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Partition {
    pub stream: StreamId,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StreamEntry {
    pub location: Location,
    pub is_shared: bool,
    pub stored_ms: u64,
    pub position: u64,
    pub marks: Marks,
    pub grave: Option<GraveId>,
}

impl Value for StreamEntry {
    fn reference(&self) -> Option<(Location, bool)> {
        Some((self.location, self.is_shared))
    }
}

/// Hashes that let a filter or a search pass over most messages without reading them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Marks {
    pub tag: u32,
    /// A Bloom filter of its id and its keys.
    #[serde(with = "postcard::fixint::le")]
    pub keys: u64,
}

impl Marks {
    pub fn of_tag(tag: &str) -> u32 {
        xxh3_64(tag.as_bytes()) as u32 >> 4 | 1
    }

    pub fn of_key(key: &str) -> u64 {
        let hash = xxh3_64(key.as_bytes());
        (0..8).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63))
    }
}

/// Where the message of some position stands in a stream.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Place {
    pub partition: u32,
    pub offset: u64,
}

impl Value for Place {}

pub(crate) struct Stream {
    pub site: Site,
    pub settings: StreamSettings,
    pub annex: QueueId,
    pub key: Option<Arc<str>>,
    pub partitions: Vec<PartitionState>,
    /// Each known group's place in each partition.
    pub groups: BTreeMap<Arc<str>, Vec<Cursor>>,
    pub graves: Graves,
    /// It has lost its name, and goes when its messages have been released.
    pub is_deleted: bool,
    /// Since the broker started.
    pub enqueued: u64,
    /// By all groups together.
    pub dequeued: u64,
    last_chosen: u32,
}

pub(crate) struct PartitionState {
    pub entries: PagedMap<u64, StreamEntry>,
    /// The end is the next offset to give out. A repair or an operator may leave holes within.
    pub offsets: Range<u64>,
    pub bytes: u64,
    pub waiting: Vec<Read>,
}

impl Stream {
    pub fn bytes(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.bytes).sum()
    }

    pub fn all_partitions(&self, stream: StreamId) -> impl Iterator<Item = Partition> + use<> {
        (0..self.partitions.len() as u32).map(move |index| Partition { stream, index })
    }

    pub fn definition(&self, id: StreamId) -> Definition {
        let (site, partitions, settings) =
            (self.site.clone(), self.partitions.len() as u32, self.settings.clone());
        Definition::Stream { id, site, annex: self.annex, partitions, settings }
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

    /// In the order of their creation.
    pub fn stream_names(&self, host: HostId) -> impl Iterator<Item = (&Arc<str>, StreamId)> {
        let streams =
            self.streams.iter().filter(move |(_, stream)| stream.site.host == host && !stream.is_deleted);
        streams.map(|(id, stream)| (&stream.site.name, *id))
    }

    /// Creates a stream, or changes its settings.
    pub fn set_stream(&mut self, host: HostId, name: &str, settings: StreamSettings) -> StreamId {
        let known = self.find_stream(host, name).map(|id| (self.streams[&id].annex, id));
        let (annex, id) = known.unwrap_or_else(|| (QueueId(self.new_id()), StreamId(self.new_id())));
        let (site, partitions) = (
            Site { host, kind: SiteKind::Stream, name: name.into() },
            settings.writable.max(settings.readable),
        );
        self.enact(
            Tier::Durable,
            Fact::Defined(Definition::Stream { id, site, annex, partitions, settings }),
        );
        self.groups_awaiting(host, name).into_iter().for_each(|group| self.follow(&group, id));
        id
    }

    pub fn delete_stream(&mut self, id: StreamId) {
        let stream = &self.streams[&id];
        let (annex, count) =
            (stream.annex, stream.partitions.iter().map(|partition| partition.entries.len()).sum());
        let partitions = stream.all_partitions(id);
        self.delete_queue(annex);
        self.enact(Tier::Durable, Fact::StreamDeleted(id));
        self.count_drops(DropReason::Purged, count);
        self.turn.grown_partitions.extend(partitions);
    }

    pub fn stream_settings(&self, id: StreamId) -> &StreamSettings {
        &self.streams[&id].settings
    }

    pub fn stream_site(&self, id: StreamId) -> &Site {
        &self.streams[&id].site
    }

    pub fn partitions(&self, id: StreamId) -> impl Iterator<Item = Partition> + use<> {
        self.streams[&id].all_partitions(id)
    }

    pub fn has_partition(&self, partition: Partition) -> bool {
        let stream = self.streams.get(&partition.stream).filter(|stream| !stream.is_deleted);
        stream.is_some_and(|stream| (partition.index as usize) < stream.partitions.len())
    }

    /// Takes the writable partitions in turn.
    pub fn any_partition(&mut self, id: StreamId) -> Partition {
        let stream = self.streams.get_mut(&id).expect("the stream exists");
        stream.last_chosen = (stream.last_chosen + 1) % stream.settings.writable.max(1);
        Partition { stream: id, index: stream.last_chosen }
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

    /// The partition and offset of the message that was stored at a position.
    pub fn locate(&mut self, position: u64) -> Option<(Partition, u64)> {
        let ((found, stream), place) =
            self.places.first_from(&mut self.store, Some((position, StreamId(0))))?;
        let partition = Partition { stream, index: place.partition };
        (found == position && self.has_partition(partition)).then_some((partition, place.offset))
    }

    pub(crate) fn all_partitions(&self) -> Vec<Partition> {
        self.streams.iter().flat_map(|(id, stream)| stream.all_partitions(*id)).collect()
    }

    /// Without a partition from its sender, a message takes one by its ordering key, or in turn.
    pub(crate) fn add_stream_targets(
        &mut self,
        streams: &[(StreamId, Option<u32>)],
        message: &Message<'_>,
        targets: &mut Vec<Target>,
    ) {
        let mut marks = Marks::default();
        self.readers.visit(message, &mut |name, value| match name {
            Name::Header(name) if name == TAG => marks.tag = value().text().map_or(0, Marks::of_tag),
            Name::Header(name) if name == KEYS => {
                value().text().unwrap_or_default().split(' ').for_each(|key| marks.keys |= Marks::of_key(key))
            }
            Name::MessageId => marks.keys |= value().text().map_or(0, Marks::of_key),
            _ => {}
        });
        for &(stream, index) in streams {
            let by_key = || {
                let hash = xxh3_64(message.attributes.terms().ordering_key()?.as_bytes());
                Some((hash % u64::from(self.streams[&stream].settings.writable.max(1))) as u32)
            };
            let partition = index
                .or_else(by_key)
                .map_or_else(|| self.any_partition(stream), |index| Partition { stream, index });
            self.streams.get_mut(&stream).expect("just routed to").enqueued += 1;
            targets.push(Target::Partition { partition, offset: self.offsets(partition).end, marks });
        }
    }

    pub(crate) fn define_stream(
        &mut self,
        id: StreamId,
        site: &Site,
        annex: QueueId,
        partitions: u32,
        settings: StreamSettings,
    ) {
        self.host_mut(site.host).streams.insert(site.name.clone(), id);
        let stream = self.streams.entry(id).or_insert_with(|| {
            let (key, partitions, groups, graves, is_deleted, enqueued, dequeued, last_chosen) =
                Default::default();
            let (site, settings) = (site.clone(), settings.clone());
            Stream {
                site,
                settings,
                annex,
                key,
                partitions,
                groups,
                graves,
                is_deleted,
                enqueued,
                dequeued,
                last_chosen,
            }
        });
        stream.settings = settings;
        let count = stream.partitions.len().max(partitions as usize);
        let empty = || PartitionState {
            entries: PagedMap::new(Tier::Durable),
            offsets: 0..0,
            bytes: 0,
            waiting: Vec::new(),
        };
        stream.partitions.resize_with(count, empty);
        // A group that is there already must miss nothing of a new partition.
        stream.groups.values_mut().for_each(|cursors| cursors.resize(count, Cursor::at_start()));
    }

    pub(crate) fn apply_stream_deleted(&mut self, id: StreamId) {
        let Some(stream) = self.streams.get_mut(&id) else { return };
        let (site, annex) = (stream.site.clone(), stream.annex);
        (stream.is_deleted, stream.groups) = (true, BTreeMap::new());
        let streams = &mut self.host_mut(site.host).streams;
        streams.retain(|_, other| *other != id);
        self.bind_stream(id, None);
        self.apply_queue_deleted(annex);
    }

    pub(crate) fn apply_appended(
        &mut self,
        partition: Partition,
        offset: u64,
        mut entry: StreamEntry,
        grave: Option<Grave>,
    ) {
        let Some(stream) = self.streams.get_mut(&partition.stream) else { return };
        let Some(state) = stream.partitions.get_mut(partition.index as usize) else { return };
        entry.grave = grave.map(|grave| stream.graves.add(grave));
        state.entries.insert(&mut self.store, offset, entry);
        state.offsets = state.offsets.start.min(offset)..state.offsets.end.max(offset + 1);
        state.bytes += entry.location.bytes();
        let place = Place { partition: partition.index, offset };
        self.places.insert(&mut self.store, (entry.position, partition.stream), place);
        if !state.waiting.is_empty() && self.turn.grown_partitions.last() != Some(&partition) {
            self.turn.grown_partitions.push(partition);
        }
    }

    pub(crate) fn withdraw(
        &mut self,
        partition: Partition,
        offset: u64,
    ) -> Option<(StreamEntry, Option<Grave>)> {
        let stream = self.streams.get_mut(&partition.stream)?;
        let state = stream.partitions.get_mut(partition.index as usize)?;
        let entry = state.entries.remove(&mut self.store, offset)?;
        state.bytes -= entry.location.bytes();
        self.places.remove(&mut self.store, (entry.position, partition.stream));
        Some((entry, entry.grave.and_then(|id| stream.graves.remove(id))))
    }

    pub(crate) fn apply_trimmed(&mut self, partition: Partition, below: u64) {
        while let Some(state) = partition_mut(&mut self.streams, partition) {
            let Some((offset, _)) =
                state.entries.first(&mut self.store).filter(|(offset, _)| *offset < below)
            else {
                return state.offsets = below..state.offsets.end.max(below);
            };
            let (entry, _) = self.withdraw(partition, offset).expect("just seen");
            self.references.release(&mut self.store, entry.location, entry.is_shared);
        }
    }
}
