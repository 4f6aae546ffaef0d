//! One append-only address space: which parts are live, and where their bytes are.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::dead::Dead;
use crate::directory::FileName;
use crate::record::{Address, Content, Location, LogKind, PREFIX_BYTES, Record};

const REUSED_BUFFERS_MAX: usize = 4;
/// In usual buffers.
const REUSED_SIZE_MAX: usize = 8;

/// A stretch of a log that is stored, and freed, as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub range: Range<Address>,
    /// `None` while the bytes are in memory alone.
    pub file: Option<Arc<FileName>>,
    pub stored_bytes: u64,
    pub live_bytes: u64,
    pub dead: Dead,
}

impl Segment {
    pub fn empty(start: Address, file: Option<FileName>) -> Self {
        let file = file.map(Arc::new);
        Self { range: start..start, file, stored_bytes: 0, live_bytes: 0, dead: Dead::default() }
    }

    pub fn grow(&mut self, bytes: u64) {
        self.range.end += bytes;
        self.stored_bytes += bytes;
        self.live_bytes += bytes;
    }
}

/// Whole records in memory.
#[derive(Clone)]
pub(crate) struct Chunk {
    pub start: Address,
    pub bytes: Bytes,
}

impl Chunk {
    pub fn range(&self) -> Range<Address> {
        self.start..self.start + self.bytes.len() as u64
    }

    fn memory_bytes(&self) -> u64 {
        (size_of::<Self>() + self.bytes.len()) as u64
    }
}

pub(crate) struct Log {
    pub kind: LogKind,
    /// In address order, with gaps where segments were freed. Appends go to the last.
    pub segments: VecDeque<Segment>,
    chunks: VecDeque<Chunk>,
    chunk_memory_bytes: u64,
    /// The newest bytes, which become a chunk when someone needs to share them.
    buffer: BytesMut,
    /// The ends of earlier buffers, through which each can be had again once its chunks are gone.
    /// That saves fresh pages from the system, which cost more than filling them does.
    earlier_buffers: VecDeque<BytesMut>,
    segment_finger: Finger,
    chunk_finger: Finger,
}

impl Log {
    pub fn new(kind: LogKind, segments: Vec<Segment>) -> Self {
        let (chunks, buffer, earlier_buffers, segment_finger, chunk_finger) = Default::default();
        Self {
            kind,
            segments: segments.into(),
            chunks,
            chunk_memory_bytes: 0,
            buffer,
            earlier_buffers,
            segment_finger,
            chunk_finger,
        }
    }

    #[inline]
    pub fn open_segment(&self) -> &Segment {
        self.segments.back().expect("a log has an open segment")
    }

    #[inline]
    pub fn open_segment_mut(&mut self) -> &mut Segment {
        self.segments.back_mut().expect("a log has an open segment")
    }

    #[inline]
    pub fn end(&self) -> Address {
        self.open_segment().range.end
    }

    pub fn memory_bytes(&self) -> u64 {
        self.chunk_memory_bytes + self.buffer.len() as u64
    }

    /// Adds `bytes` live bytes, which `fill` writes given their address.
    #[inline]
    pub fn append(
        &mut self,
        bytes: usize,
        buffer_bytes: u64,
        fill: impl FnOnce(Address, &mut BytesMut),
    ) -> Location {
        if self.buffer.capacity() - self.buffer.len() < bytes {
            match self.kind {
                LogKind::Journal => self.freeze(),
                // One allocation to a segment, so that freeing the segment frees the memory.
                LogKind::Pages | LogKind::Spill => self.begin_segment(None),
            }
            self.replace_buffer(bytes.max(buffer_bytes as usize), buffer_bytes as usize * REUSED_SIZE_MAX);
        }
        let address = self.end();
        fill(address, &mut self.buffer);
        self.open_segment_mut().grow(bytes as u64);
        Location { address, bytes: bytes as u32 }
    }

    pub fn begin_segment(&mut self, file: Option<FileName>) {
        self.freeze();
        let closed = self.segments.len() - 1;
        self.segments.push_back(Segment::empty(self.end(), file));
        if self.is_disposable(closed) {
            self.remove(closed..closed + 1);
        }
    }

    /// Whether a segment can go right now. The journal's wait for a checkpoint to cover them.
    #[inline]
    pub fn is_disposable(&self, index: usize) -> bool {
        self.segments[index].live_bytes == 0
            && self.kind != LogKind::Journal
            && index + 1 < self.segments.len()
    }

    /// Takes segments out, and frees the memory that held them.
    pub fn remove(&mut self, indexes: Range<usize>) -> Vec<Segment> {
        let removed: Vec<_> = self.segments.drain(indexes).collect();
        if let (Some(first), Some(last)) = (removed.first(), removed.last()) {
            self.drop_chunks(self.chunks_within(first.range.start..last.range.end));
        }
        removed
    }

    #[inline]
    pub fn index_of(&self, address: Address) -> usize {
        let index = self.segment_finger.find(&self.segments, address, |segment| segment.range.clone());
        assert!(self.segments[index].range.start <= address, "address {address:#x} was released");
        index
    }

    /// The indexes of the segments that lie within a range.
    pub fn segments_within(&self, range: &Range<Address>) -> Range<usize> {
        let before = |address| self.segments.partition_point(|segment| segment.range.start < address);
        before(range.start)..before(range.end)
    }

    #[inline]
    pub fn record(&mut self, location: Location) -> Record {
        if location.address >= self.end() - self.buffer.len() as u64 {
            self.freeze();
        }
        let index = self.chunk_finger.find(&self.chunks, location.address, Chunk::range);
        Record(match self.chunks.get(index) {
            Some(chunk) if chunk.start <= location.address => {
                let offset = (location.address - chunk.start) as usize;
                Content::Resident(chunk.bytes.slice(offset + PREFIX_BYTES..offset + location.bytes as usize))
            }
            _ => {
                let file = self.segments[self.index_of(location.address)].file.clone();
                Content::Stored(file.expect("what left memory is in a file"), location)
            }
        })
    }

    /// What memory holds of a range.
    pub fn chunks(&mut self, range: Range<Address>) -> Vec<Chunk> {
        self.freeze();
        self.chunks.range(self.chunks_within(range)).cloned().collect()
    }

    /// Frees the oldest memory, of what is on disk already.
    pub fn shrink_memory(&mut self, written: Address, bytes_max: u64) {
        while self.memory_bytes() > bytes_max
            && self.chunks.front().is_some_and(|chunk| chunk.range().end <= written)
        {
            self.drop_chunks(0..1);
        }
    }

    #[cold]
    fn replace_buffer(&mut self, bytes: usize, reused_bytes_max: usize) {
        let is_free = |buffer: &mut BytesMut| buffer.try_reclaim(bytes) && buffer.capacity() <= 2 * bytes;
        let free = self
            .earlier_buffers
            .iter_mut()
            .position(is_free)
            .and_then(|index| self.earlier_buffers.remove(index));
        self.buffer = free.unwrap_or_else(|| BytesMut::with_capacity(bytes));
        if bytes <= reused_bytes_max {
            self.earlier_buffers.truncate(REUSED_BUFFERS_MAX - 1);
            self.earlier_buffers.push_front(self.buffer.split_off(self.buffer.capacity()));
        }
    }

    fn freeze(&mut self) {
        if !self.buffer.is_empty() {
            let start = self.end() - self.buffer.len() as u64;
            let chunk = Chunk { start, bytes: self.buffer.split().freeze() };
            self.chunk_memory_bytes += chunk.memory_bytes();
            self.chunks.push_back(chunk);
        }
    }

    fn chunks_within(&self, range: Range<Address>) -> Range<usize> {
        let before = |address| self.chunks.partition_point(|chunk| chunk.start < address);
        before(range.start)..before(range.end)
    }

    fn drop_chunks(&mut self, indexes: Range<usize>) {
        self.chunk_memory_bytes -= self.chunks.drain(indexes).map(|chunk| chunk.memory_bytes()).sum::<u64>();
    }
}

/// A `partition_point` that first tries its last answer, since neighbours are mostly asked for in a row.
#[derive(Default)]
struct Finger(Cell<usize>);

impl Finger {
    #[inline]
    fn find<T>(&self, items: &VecDeque<T>, address: Address, range: impl Fn(&T) -> Range<Address>) -> usize {
        if !items.get(self.0.get()).is_some_and(|item| range(item).contains(&address)) {
            self.0.set(items.partition_point(|item| range(item).end <= address));
        }
        self.0.get()
    }
}
