//! Writes and syncs journal batches, one at a time.

use std::sync::Arc;

use bytes::BytesMut;

use crate::directory::Handle;
use crate::record::Address;
use crate::{Batch, Files, Result};

pub struct JournalWriter {
    files: Arc<Files>,
    segment: Handle,
    segment_start: Address,
    next_segment: Option<Handle>,
}

impl JournalWriter {
    pub(crate) fn new(files: Arc<Files>, segment: Handle, segment_start: Address) -> Self {
        Self { files, segment, segment_start, next_segment: None }
    }

    /// Makes a batch durable. After an error that is not fatal, call again with the same batch.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        // The next file comes first. A crash now leaves a file without batches, which recovery
        // removes; in return, a batch that points to a missing file proves a loss.
        if batch.header.ends_segment && self.next_segment.is_none() {
            self.next_segment = Some(self.files.new_segment(batch.header.end)?);
        }
        let mut header = BytesMut::new();
        self.files.salt.encode(batch.start, &batch.header, &mut header);
        let parts: Vec<&[u8]> =
            [&header[..]].into_iter().chain(batch.records.iter().map(|part| &part[..])).collect();
        self.segment.write(batch.start - self.segment_start, &parts)?;
        // A crash before this returns leaves a torn tail, of which no client has been told.
        self.segment.sync()?;
        if let Some(next) = self.next_segment.take() {
            (self.segment, self.segment_start) = (next, batch.header.end);
        }
        Ok(())
    }
}
