//! Packing: copying the live parts of neighbouring segments into one file, with an index from
//! address to offset. Spilling memory, saving pages and compacting are all this one step.
//!
//! A pack file is `extents | index record | index record | u64 offset | u64 offset`. The index is
//! there twice because none of the file can be read without it.

use std::ops::Range;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};

use crate::dead::{self, Dead, Run};
use crate::directory::{FileName, Handle};
use crate::files::{OpenFile, READ_BYTES};
use crate::log::{Chunk, Segment};
use crate::record::{Address, LogKind, Record, Salt};
use crate::{Files, Result};

pub(crate) const INDEX_COPIES: u64 = 2;

pub(crate) struct Pack {
    pub kind: LogKind,
    pub name: FileName,
    /// The segments as they were when the work began.
    pub sources: Vec<Segment>,
    /// The bytes of sources that have no file.
    pub chunks: Vec<Chunk>,
    /// For each source, the records that its `dead.saved` names.
    pub saved_runs: Vec<Vec<Record>>,
    pub is_written: bool,
}

impl Pack {
    /// What stands in for the sources once the file is written.
    pub fn segment(&self) -> Segment {
        let live_bytes = self.sources.iter().map(|source| source.live_bytes).sum();
        Segment {
            range: self.sources[0].range.start..self.sources[self.sources.len() - 1].range.end,
            file: Some(Arc::new(self.name)),
            stored_bytes: live_bytes,
            live_bytes,
            dead: Dead::default(),
        }
    }

    /// No checkpoint names the file yet, so a crash leaves one that the next start removes.
    pub fn write(&mut self, files: &Files) -> Result<()> {
        let mut output = Output { file: files.directory.create(self.name)?, bytes: 0, extents: Vec::new() };
        for (source, saved_runs) in self.sources.iter().zip(&self.saved_runs) {
            let dead = dead_runs(&source.dead, saved_runs, files)?;
            match &source.file {
                Some(name) => output.copy_file(&*files.open(**name)?, source.range.clone(), &dead)?,
                None => output.copy_chunks(
                    self.chunks.iter().filter(|chunk| source.range.contains(&chunk.start)),
                    &dead,
                    files.salt,
                )?,
            }
        }
        assert_eq!(output.bytes, self.segment().live_bytes, "every release is listed once");
        output.write_index(files.salt)?;
        if self.kind != LogKind::Spill {
            output.file.sync()?;
        }
        self.is_written = true;
        Ok(())
    }
}

fn dead_runs(dead: &Dead, saved: &[Record], files: &Files) -> Result<Vec<Run>> {
    let mut runs = dead.runs.clone();
    for mut record in saved.iter().cloned() {
        files.load([&mut record])?;
        runs.extend(record.decode::<Vec<Run>>());
    }
    dead::merge(&mut runs);
    Ok(runs)
}

struct Output {
    file: Handle,
    bytes: u64,
    extents: Vec<Run>,
}

impl Output {
    fn copy_chunks<'a>(
        &mut self,
        chunks: impl Iterator<Item = &'a Chunk>,
        dead: &[Run],
        salt: Salt,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        for chunk in chunks {
            for run in dead::subtract([chunk.range()], dead) {
                let start = buffer.len();
                buffer.extend_from_slice(
                    &chunk.bytes[(run.start - chunk.start) as usize..(run.end - chunk.start) as usize],
                );
                salt.add_checksums(run.start, &mut buffer[start..]);
                self.extents.push(run);
            }
        }
        self.write(&[&buffer])
    }

    fn copy_file(&mut self, source: &OpenFile, range: Range<Address>, dead: &[Run]) -> Result<()> {
        let live = dead::subtract(source.extents(range), dead);
        let pieces = live.iter().flat_map(|run| {
            run.clone().step_by(READ_BYTES as usize).map(|start| start..run.end.min(start + READ_BYTES))
        });
        let mut buffer = Vec::new();
        source.read_runs(&pieces.collect::<Vec<_>>(), |_, bytes| {
            buffer.extend_from_slice(bytes);
            if buffer.len() as u64 >= READ_BYTES {
                self.write(&[&buffer])?;
                buffer.clear();
            }
            Ok(())
        })?;
        self.extents.extend(live);
        self.write(&[&buffer])
    }

    fn write_index(&mut self, salt: Salt) -> Result<()> {
        dead::merge(&mut self.extents);
        let mut end = 0;
        let gap_and_length =
            |run: &Run| (run.start - std::mem::replace(&mut end, run.end), run.end - run.start);
        let index: Vec<(u64, u64)> = self.extents.iter().map(gap_and_length).collect();
        let (mut records, mut trailer) = (BytesMut::new(), Vec::new());
        for _ in 0..INDEX_COPIES {
            let offset = self.bytes + records.len() as u64;
            salt.encode(offset, &index, &mut records);
            trailer.put_u64_le(offset);
        }
        self.write(&[&records, &trailer])
    }

    fn write(&mut self, parts: &[&[u8]]) -> Result<()> {
        self.file.write(self.bytes, parts)?;
        self.bytes += parts.iter().map(|part| part.len() as u64).sum::<u64>();
        Ok(())
    }
}

/// A run of addresses, and where it starts in its file.
pub(crate) struct Extent {
    pub run: Run,
    pub offset: u64,
}

/// Reads the first or the second copy.
pub(crate) fn read_index(file: &Handle, salt: Salt, copy: u64) -> Result<Vec<Extent>> {
    let trailer_offset = file.size()?.saturating_sub(8 * (INDEX_COPIES - copy));
    let mut trailer = [0; 8];
    file.read(trailer_offset, &mut trailer)?;
    let index_offset = u64::from_le_bytes(trailer);
    let index_bytes = trailer_offset.checked_sub(index_offset).ok_or_else(|| file.damaged(trailer_offset))?;
    let record = file.read_vec(index_offset, index_bytes)?;
    let index = salt.verify(index_offset, &record).and_then(|value| postcard::from_bytes(value).ok());
    let index: Vec<(u64, u64)> = index.ok_or_else(|| file.damaged(index_offset))?;
    let (mut end, mut offset) = (0, 0);
    let extent = |(gap, length)| {
        let extent = Extent { run: end + gap..end + gap + length, offset };
        (end, offset) = (extent.run.end, offset + length);
        extent
    };
    Ok(index.into_iter().map(extent).collect())
}
