//! The sizes that bound memory, restart time and wasted disk.

use crate::Disk;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// None of these is part of the data format: a directory opens under any limits.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a journal file. The disk reserve and the replayed tail are multiples of it.
    pub segment_bytes: u64,
    /// The unit in which logs take and free memory.
    pub buffer_bytes: u64,
    /// How much may wait to be synced, or to spill. Half as much of the pages, and of what the
    /// journal has synced, stays in memory.
    pub memory_bytes: u64,
    /// Entries in a page of a paged map.
    pub page_entries: usize,
    /// Map entries that may come into memory before idle pages are written out.
    pub resident_entries: i64,
    /// Changes to durable maps that a restart may have to replay.
    pub tail_changes: u64,
    /// Released ranges that a segment lists in memory.
    pub dead_runs: usize,
    pub checkpoint_interval_ms: u64,
}

impl Limits {
    /// Small disks get small files, so that the reserve stays a fraction of them.
    pub fn for_disk(disk: &dyn Disk) -> Self {
        let total_bytes = disk.space().map_or(u64::MAX, |space| space.total_bytes);
        let segment_bytes = (total_bytes / 32).clamp(MIB, 32 * MIB);
        Self {
            segment_bytes,
            buffer_bytes: 256 * KIB,
            memory_bytes: (segment_bytes / 4).max(512 * KIB),
            page_entries: 64,
            resident_entries: 32 * 1024,
            tail_changes: 1_000_000,
            dead_runs: 512,
            checkpoint_interval_ms: 2_000,
        }
    }

    /// Journal bytes after which a checkpoint is due.
    pub(crate) fn tail_bytes(&self) -> u64 {
        2 * self.segment_bytes
    }
}
