//! Copying a data directory while a broker writes to it.

use std::sync::Arc;

use crate::batch::SegmentReader;
use crate::checkpoint::Checkpoint;
use crate::directory::{Directory, FileName, Handle};
use crate::files::READ_BYTES;
use crate::record::Address;
use crate::{Disk, Error, Result};

/// Copies all that was confirmed before the call, and returns its size. `source` must be pinned.
///
/// The copy's checkpoint is written last, so an unfinished copy never opens.
pub fn back_up(source: Arc<dyn Disk>, target: Arc<dyn Disk>) -> Result<u64> {
    let (source, target) = (Directory(source), Directory(target));
    if source.names()?.is_empty() {
        return Err(Error::NoData { path: source.root() });
    }
    if !target.names()?.is_empty() {
        return Err(Error::NotEmpty { path: target.root() });
    }
    let (checkpoint, damage) = Checkpoint::read(&source)?;
    damage.map_or(Ok(()), Err)?;
    let open = checkpoint.open_segment().range.clone();
    let mut total_bytes = 0;
    for name in checkpoint.file_names().filter(|name| *name != FileName::Segment(open.start)) {
        let file = source.open(name)?;
        total_bytes += copy(&file, file.size()?, &target.create(name)?)?;
    }
    // The journal keeps growing, so stop in the file that is the newest now.
    let newest = source.names()?.into_iter().rfind(|name| matches!(name, FileName::Segment(_)));
    let (mut start, mut address) = (open.start, open.end);
    loop {
        let name = FileName::Segment(start);
        let reader = SegmentReader { file: source.open(name)?, start, salt: checkpoint.salt };
        let (end, continues) =
            if Some(name) > newest { (start, false) } else { end_of_batches(&reader, address)? };
        total_bytes += copy(&reader.file, end - start, &target.create(name)?)?;
        if !continues {
            break;
        }
        (start, address) = (end, end);
    }
    checkpoint.write(&target)?;
    Ok(total_bytes)
}

/// Where the whole batches end, and whether another file follows.
fn end_of_batches(reader: &SegmentReader, mut address: Address) -> Result<(Address, bool)> {
    loop {
        let batch = match reader.batch(address)? {
            Ok(batch) => batch,
            Err(_) if reader.search(address + 1)?.is_none() => return Ok((address, false)),
            // A later batch exists, so this one is finished by now, or it is damaged.
            Err(_) => reader.batch(address)?.map_err(|fault| reader.file.damaged(fault - reader.start))?,
        };
        address = batch.header.end;
        if batch.header.ends_segment {
            return Ok((address, true));
        }
    }
}

fn copy(from: &Handle, bytes: u64, to: &Handle) -> Result<u64> {
    for offset in (0..bytes).step_by(READ_BYTES as usize) {
        to.write(offset, &[&from.read_vec(offset, READ_BYTES.min(bytes - offset))?])?;
    }
    to.sync()?;
    Ok(bytes)
}
