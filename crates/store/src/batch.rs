//! A batch: the records that one sync makes durable, all or none, behind a header record.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::directory::Handle;
use crate::record::{Address, Content, Location, PREFIX_BYTES, Record, Salt};
use crate::{FORMAT_VERSION, Result};

/// A place in the journal. Whatever depends on the facts before it waits until they are synced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitPoint(pub(crate) Address);

pub(crate) const HEADER_BYTES: usize = PREFIX_BYTES + 39;
const MAGIC: [u8; 4] = *b"PLMQ";
const SEARCH_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    magic: [u8; 4],
    #[serde(with = "postcard::fixint::le")]
    version: u16,
    /// The leader's term under replication, and 0 on a single node.
    #[serde(with = "postcard::fixint::le")]
    term: u64,
    #[serde(with = "postcard::fixint::le")]
    pub index: u64,
    /// All before this address was synced when the batch was written.
    #[serde(with = "postcard::fixint::le")]
    pub synced: Address,
    #[serde(with = "postcard::fixint::le")]
    pub end: Address,
    /// The next batch is in a new file, which existed before this batch was written.
    pub ends_segment: bool,
}

impl Header {
    /// A batch is written only after the one before it is synced.
    pub fn new(index: u64, start: Address, end: Address, ends_segment: bool) -> Self {
        Self { magic: MAGIC, version: FORMAT_VERSION, term: 0, index, synced: start, end, ends_segment }
    }

    fn parse(salt: Salt, address: Address, bytes: &[u8]) -> Option<Self> {
        let header: Self = postcard::from_bytes(salt.verify(address, bytes.get(..HEADER_BYTES)?)?).ok()?;
        (header.magic == MAGIC).then_some(header)
    }
}

/// A batch on its way to the [`crate::JournalWriter`].
pub struct Batch {
    pub(crate) start: Address,
    pub(crate) header: Header,
    pub(crate) records: Vec<Bytes>,
}

impl Batch {
    pub fn end(&self) -> CommitPoint {
        CommitPoint(self.header.end)
    }
}

/// A batch read back from its file.
pub(crate) struct StoredBatch {
    pub header: Header,
    pub records: Vec<(Location, Record)>,
}

/// Reads the batches of one journal file.
pub(crate) struct SegmentReader {
    pub file: Handle,
    pub start: Address,
    pub salt: Salt,
}

impl SegmentReader {
    /// The batch at an address, or the address of the first thing wrong with it.
    pub fn batch(&self, address: Address) -> Result<std::result::Result<StoredBatch, Address>> {
        let Some(header) = self.header(address)? else { return Ok(Err(address)) };
        let mut address = address + HEADER_BYTES as u64;
        let Some(mut rest) = self.read(address, header.end - address)? else { return Ok(Err(address)) };
        let mut records = Vec::new();
        while !rest.is_empty() {
            let Some(value) = self.salt.verify(address, &rest) else { return Ok(Err(address)) };
            let record = rest.split_to(PREFIX_BYTES + value.len());
            let location = Location { address, bytes: record.len() as u32 };
            records.push((location, Record(Content::Resident(record.slice(PREFIX_BYTES..)))));
            address += location.bytes();
        }
        Ok(Ok(StoredBatch { header, records }))
    }

    pub fn header(&self, address: Address) -> Result<Option<Header>> {
        Ok(self
            .read(address, HEADER_BYTES as u64)?
            .and_then(|bytes| Header::parse(self.salt, address, &bytes)))
    }

    /// The first good header at or after an address.
    pub fn search(&self, mut from: Address) -> Result<Option<(Address, Header)>> {
        let end = self.start + self.file.size()?;
        let mut window = Vec::new();
        while from < end {
            window.resize((end - from).min(SEARCH_BYTES + HEADER_BYTES as u64) as usize, 0);
            self.file.read(from - self.start, &mut window)?;
            let mut starts =
                memchr::memmem::find_iter(&window, &MAGIC).filter_map(|at| at.checked_sub(PREFIX_BYTES));
            let found = starts.find_map(|at| {
                let address = from + at as u64;
                Some((address, Header::parse(self.salt, address, &window[at..])?))
            });
            if found.is_some() {
                return Ok(found);
            }
            from += SEARCH_BYTES;
        }
        Ok(None)
    }

    /// The good records of a damaged batch, whose bytes reach to `end` at the most.
    pub fn salvage(&self, batch: Address, end: Address) -> Result<Vec<(Location, Record)>> {
        let (start, end) = (batch + HEADER_BYTES as u64, end.min(self.start + self.file.size()?));
        Ok(self.salt.salvage(start, self.read(start, end.saturating_sub(start))?.unwrap_or_default()))
    }

    /// `None` if the file ends first.
    fn read(&self, address: Address, bytes: u64) -> Result<Option<Bytes>> {
        match self.file.read_vec(address - self.start, bytes) {
            Err(error) if error.is_damage() => Ok(None),
            outcome => Ok(Some(outcome?.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_has_a_fixed_size() {
        assert_eq!(crate::record::encoded_bytes(&Header::new(0, 0, u64::MAX, true)), HEADER_BYTES);
    }
}
