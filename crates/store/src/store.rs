//! The store's state in memory: appending, finding and releasing records, and forming batches.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use crate::batch::{HEADER_BYTES, Header};
use crate::checkpoint::Checkpoint;
use crate::chore::Housekeeping;
use crate::directory::FileName;
use crate::log::{Log, Segment};
use crate::record::{self, Address, Content, LogKind};
use crate::{Batch, CommitPoint, Files, Limits, Location, Record};

/// Whether something outlives the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    Durable,
    Transient,
}

impl Tier {
    pub const BOTH: [Self; 2] = [Self::Durable, Self::Transient];
}

/// How near the disk is to the reserve that acknowledgements and compaction need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    Ample,
    Low,
    Scarce,
    Full,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub live_bytes: u64,
    pub stored_bytes: u64,
}

pub struct Store {
    pub(crate) files: Arc<Files>,
    pub(crate) limits: Limits,
    pub(crate) logs: [Log; 3],
    pub(crate) housekeeping: Housekeeping,

    /// Where the batch that is being filled begins; the journal's end if there is none.
    pub(crate) batch_start: Address,
    pub(crate) next_batch_index: u64,
    sealed: VecDeque<Batch>,
    /// The furthest point that anyone waits for.
    awaited: Address,
    pub(crate) committed: Address,

    /// Map entries that came into memory since pages were last shed, less those that left.
    pub(crate) resident_growth: i64,
    /// The maps that had entries then.
    pub(crate) filled_maps: i64,
    /// Free disk as last measured, less all that may have to be written since.
    room_bytes: i64,
}

impl Store {
    pub(crate) fn new(
        files: Arc<Files>,
        limits: Limits,
        checkpoint: Checkpoint,
        housekeeping: Housekeeping,
    ) -> Self {
        let end = checkpoint.replay_from();
        let spill = vec![Segment::empty(LogKind::Spill.first_address(), None)];
        Self {
            files,
            limits,
            logs: [
                Log::new(LogKind::Journal, checkpoint.journal),
                Log::new(LogKind::Pages, checkpoint.pages),
                Log::new(LogKind::Spill, spill),
            ],
            housekeeping,
            batch_start: end,
            next_batch_index: checkpoint.next_batch_index,
            sealed: VecDeque::new(),
            awaited: end,
            committed: end,
            resident_growth: 0,
            filled_maps: 0,
            room_bytes: i64::MAX,
        }
    }

    pub fn files(&self) -> &Arc<Files> {
        &self.files
    }

    /// Stores a value until it is released. A durable one is also replayed after a restart, until
    /// a checkpoint covers it.
    #[inline]
    pub fn append(&mut self, tier: Tier, value: &impl Serialize) -> Location {
        if tier == Tier::Transient {
            return self.append_to(LogKind::Spill, value);
        }
        if self.batch_start == self.journal().end() {
            let buffer_bytes = self.limits.buffer_bytes;
            let blank = |_, buffer: &mut bytes::BytesMut| buffer.put_bytes(0, HEADER_BYTES);
            let header = self.log_mut(LogKind::Journal).append(HEADER_BYTES, buffer_bytes, blank);
            self.release(header);
        }
        self.append_to(LogKind::Journal, value)
    }

    /// Stores a value that is never replayed, and is durable only through a checkpoint.
    pub(crate) fn append_page(&mut self, tier: Tier, value: &impl Serialize) -> Location {
        self.append_to(if tier == Tier::Durable { LogKind::Pages } else { LogKind::Spill }, value)
    }

    #[inline]
    fn append_to(&mut self, kind: LogKind, value: &impl Serialize) -> Location {
        let (salt, bytes) = (self.files.salt, record::encoded_bytes(value));
        self.room_bytes -= bytes as i64;
        self.logs[kind as usize].append(bytes, self.limits.buffer_bytes, |address, buffer| match kind {
            LogKind::Journal => salt.encode(address, value, buffer),
            // Most of these never reach a file, so they get their checksums on the way there.
            LogKind::Pages | LogKind::Spill => record::encode_unchecked(value, buffer),
        })
    }

    #[inline]
    pub fn record(&mut self, location: Location) -> Record {
        self.log_mut(LogKind::of(location.address)).record(location)
    }

    /// Reads a record now, waiting for the disk if need be.
    pub fn load(&mut self, location: Location) -> crate::Result<Record> {
        let mut record = self.record(location);
        self.files.load([&mut record])?;
        Ok(record)
    }

    pub(crate) fn read_ahead(&mut self, location: Location) {
        if let Content::Stored(name, _) = self.record(location).0 {
            self.files.read_ahead(*name, location);
        }
    }

    /// Gives up a record, exactly once.
    #[inline]
    pub fn release(&mut self, location: Location) {
        let kind = LogKind::of(location.address);
        let log = &mut self.logs[kind as usize];
        let index = log.index_of(location.address);
        let segment = &mut log.segments[index];
        segment.live_bytes =
            segment.live_bytes.checked_sub(location.bytes()).expect("a record is released once");
        let is_scattered =
            segment.dead.add(location.range(), self.limits.dead_runs) && segment.file.is_some();
        if log.is_disposable(index) {
            let removed = log.remove(index..index + 1);
            self.retire(removed);
        } else if is_scattered {
            self.save_dead_runs(kind, location.address);
        }
    }

    #[cold]
    fn save_dead_runs(&mut self, kind: LogKind, address: Address) {
        let runs = mem::take(&mut self.segment_mut(address).dead.runs);
        let tier = if kind == LogKind::Spill { Tier::Transient } else { Tier::Durable };
        let saved = self.append_page(tier, &runs);
        self.segment_mut(address).dead.saved.push(saved);
    }

    /// Disposes of segments that have left their log.
    pub(crate) fn retire(&mut self, segments: Vec<Segment>) {
        for segment in segments {
            segment.dead.saved.into_iter().for_each(|saved| self.release(saved));
            if let Some(file) = segment.file {
                self.housekeeping.retire(file, segment.stored_bytes);
            }
        }
    }

    /// The point at which all that has been appended is durable. Asking for it starts the sync.
    pub fn commit_point(&mut self) -> CommitPoint {
        self.awaited = self.journal().end();
        CommitPoint(self.awaited)
    }

    /// Says that someone waits for this point.
    #[inline]
    pub fn await_commit(&mut self, point: CommitPoint) {
        self.awaited = self.awaited.max(point.0);
    }

    /// Like [`Store::commit_point`], but starts nothing.
    pub fn appended(&self) -> CommitPoint {
        CommitPoint(self.journal().end())
    }

    pub fn committed(&self) -> CommitPoint {
        CommitPoint(self.committed)
    }

    /// Facts that nobody waits for, such as acknowledgements, ride along with those that someone
    /// does, and so never make a confirm wait for a second sync.
    pub fn has_batch(&self) -> bool {
        let open_bytes = self.journal().end() - self.batch_start;
        !self.sealed.is_empty() || self.awaited > self.batch_start || open_bytes >= self.limits.buffer_bytes
    }

    /// The next batch to write. Call [`Store::batch_synced`] before taking another.
    pub fn take_batch(&mut self) -> Option<Batch> {
        if self.sealed.is_empty() && self.has_batch() {
            self.seal();
        }
        self.sealed.pop_front()
    }

    pub fn batch_synced(&mut self, batch: &Batch) {
        assert_eq!(batch.start, self.committed, "batches are written in order");
        self.committed = batch.header.end;
        self.logs[LogKind::Journal as usize].shrink_memory(self.committed, self.limits.memory_bytes / 2);
    }

    pub(crate) fn seal(&mut self) {
        let journal = &mut self.logs[LogKind::Journal as usize];
        let (start, end) = (self.batch_start, journal.end());
        if start == end {
            return;
        }
        let mut chunks: Vec<_> = journal.chunks(start..end).into_iter().map(|chunk| chunk.bytes).collect();
        chunks[0].advance(HEADER_BYTES);
        // Ending a little early keeps most last batches within the preallocated space.
        let ends_segment = journal.open_segment().stored_bytes >= self.limits.segment_bytes / 32 * 31;
        if ends_segment {
            journal.begin_segment(Some(FileName::Segment(end)));
        }
        let header = Header::new(self.next_batch_index, start, end, ends_segment);
        self.sealed.push_back(Batch { start, header, chunks });
        self.next_batch_index += 1;
        self.batch_start = end;
    }

    pub fn unsynced_bytes(&self) -> u64 {
        self.journal().end() - self.committed
    }

    /// Whether producers should wait for the disk to catch up.
    pub fn is_congested(&self) -> bool {
        self.unsynced_bytes() > self.limits.memory_bytes
            || self.logs[LogKind::Pages as usize..]
                .iter()
                .any(|log| log.memory_bytes() > 2 * self.memory_allowance(log))
            || self.tail_exceeds(3)
    }

    /// Whether paged maps should now [`crate::AnyMap::shed`]. Saying so starts a new count.
    pub fn should_shed_pages(&mut self) -> bool {
        // Each map in use needs a path of pages. Shedding before all have had their turn would
        // only make them load it again.
        let paths = self.filled_maps * 3 * self.limits.page_entries as i64;
        let is_due = self.resident_growth
            > paths.clamp(self.limits.resident_entries, 2 * self.limits.resident_entries);
        if is_due {
            (self.resident_growth, self.filled_maps) = (0, 0);
        }
        self.resident_growth = self.resident_growth.max(0);
        is_due
    }

    /// Takes a fresh [`Files::free_bytes`].
    pub fn set_free_bytes(&mut self, free_bytes: u64) {
        let in_memory: u64 = self.logs[LogKind::Pages as usize..].iter().map(Log::memory_bytes).sum();
        let unwritten = self.journal().end() - self.committed + in_memory;
        self.room_bytes = i64::try_from(free_bytes).unwrap_or(i64::MAX) - unwritten as i64;
    }

    /// The space there would be after storing this much more.
    #[inline]
    pub fn space_after(&self, bytes: u64) -> Space {
        let room = self.room_bytes - bytes as i64;
        let has = |segments: i64| room >= segments * self.limits.segment_bytes as i64;
        match () {
            () if has(6) => Space::Ample,
            () if has(4) => Space::Low,
            () if has(3) => Space::Scarce,
            () => Space::Full,
        }
    }

    /// Whether the broker's own moves of messages leave compaction the room that it needs.
    pub fn can_rewrite(&self) -> bool {
        self.room_bytes >= 2 * self.limits.segment_bytes as i64
    }

    pub fn space(&self) -> Space {
        self.space_after(0)
    }

    pub fn usage(&self) -> Usage {
        let segments = || self.logs.iter().flat_map(|log| &log.segments);
        Usage {
            live_bytes: segments().map(|segment| segment.live_bytes).sum(),
            stored_bytes: segments().map(|segment| segment.stored_bytes).sum(),
        }
    }

    /// The part of [`Usage::live_bytes`] that is the store's own bookkeeping.
    pub fn bookkeeping_bytes(&self) -> u64 {
        let segments = self.logs.iter().flat_map(|log| &log.segments);
        segments.flat_map(|segment| &segment.dead.saved).map(|saved| saved.bytes()).sum()
    }

    #[inline]
    pub(crate) fn journal(&self) -> &Log {
        &self.logs[LogKind::Journal as usize]
    }

    #[inline]
    pub(crate) fn log_mut(&mut self, kind: LogKind) -> &mut Log {
        &mut self.logs[kind as usize]
    }

    pub(crate) fn memory_allowance(&self, log: &Log) -> u64 {
        if log.kind == LogKind::Pages { self.limits.memory_bytes / 2 } else { self.limits.memory_bytes }
    }

    fn segment_mut(&mut self, address: Address) -> &mut Segment {
        let log = self.log_mut(LogKind::of(address));
        let index = log.index_of(address);
        &mut log.segments[index]
    }
}
