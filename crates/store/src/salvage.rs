//! Reading a store that may be damaged, without the help of its maps.

use std::ops::Range;

use crate::dead::{self, Run};
use crate::directory::FileName;
use crate::log::Segment;
use crate::{Error, Location, Record, Result, Store, pack};

impl Store {
    /// Checks what the store keeps for itself: the indexes of packs, and the lists of releases.
    pub fn check_bookkeeping(&mut self) -> Vec<Error> {
        let mut errors = Vec::new();
        let segments: Vec<_> = self.logs.iter().flat_map(|log| &log.segments).cloned().collect();
        for segment in segments {
            errors.extend(segment.dead.saved.iter().filter_map(|saved| self.load(*saved).err()));
            if let Some(&name @ FileName::Pack(..)) = segment.file.as_deref() {
                let read = |copy| pack::read_index(&self.files.directory.open(name)?, self.files.salt, copy);
                errors.extend((0..pack::INDEX_COPIES).filter_map(|copy| read(copy).err()));
            }
        }
        errors
    }

    /// What can be passed to [`Store::salvage`].
    pub fn journal_parts(&self) -> Range<usize> {
        0..self.journal().segments.len()
    }

    /// The readable records in one part of the journal that are not known to be released.
    pub fn salvage(&mut self, part: usize) -> Result<Vec<(Location, Record)>> {
        let Segment { range, file, dead, .. } = self.journal().segments[part].clone();
        let file = match self.files.open(*file.expect("the journal is in files")) {
            Err(error) if error.is_damage() => return Ok(Vec::new()),
            file => file?,
        };
        let mut runs = dead.runs;
        for saved in dead.saved {
            runs.extend(self.load(saved).map(|record| record.decode::<Vec<Run>>()).unwrap_or_default());
        }
        dead::merge(&mut runs);
        let mut records = Vec::new();
        for run in dead::subtract(file.extents(range), &runs) {
            records.extend(self.files.salt.salvage(run.start, file.read_remains(&run)?.into()));
        }
        Ok(records)
    }
}
