//! A record: `u32 length | u32 checksum | postcard value`, at an address that never changes.

use std::ops::Range;
use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::directory::FileName;
use crate::{CommitPoint, Tier};

/// A byte's place in a log, counted from the log's first byte ever. The top bits name the log.
pub(crate) type Address = u64;

pub(crate) const PREFIX_BYTES: usize = 8;
const LOG_SHIFT: u32 = 61;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum LogKind {
    Journal,
    Pages,
    Spill,
}

impl LogKind {
    pub const ALL: [Self; 3] = [Self::Journal, Self::Pages, Self::Spill];

    pub fn first_address(self) -> Address {
        (self as u64) << LOG_SHIFT
    }

    pub fn of(address: Address) -> Self {
        Self::ALL[(address >> LOG_SHIFT) as usize]
    }
}

/// Where a record is. Compaction moves its bytes between files but leaves this valid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
// Without padding, since every index entry holds one.
#[repr(C, packed(4))]
pub struct Location {
    pub(crate) address: Address,
    pub(crate) bytes: u32,
}

impl Location {
    pub fn bytes(self) -> u64 {
        self.bytes.into()
    }

    #[inline]
    pub fn tier(self) -> Tier {
        if LogKind::of(self.address) == LogKind::Spill { Tier::Transient } else { Tier::Durable }
    }

    /// What must be committed before anyone outside may learn of the record.
    pub fn commit_point(self) -> CommitPoint {
        match LogKind::of(self.address) {
            LogKind::Journal => CommitPoint(self.range().end),
            LogKind::Pages | LogKind::Spill => CommitPoint::default(),
        }
    }

    pub(crate) fn range(self) -> Range<Address> {
        self.address..self.address + self.bytes()
    }
}

/// A record's content, or the right to read it: its file stays until this is dropped.
#[derive(Clone, Debug)]
pub struct Record(pub(crate) Content);

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Resident(Bytes),
    Stored(Arc<FileName>, Location),
}

impl Record {
    /// A value that is in no log, for whoever reads records.
    pub fn detached(value: &impl Serialize) -> Self {
        let encoded = postcard::to_extend(value, Vec::with_capacity(encoded_bytes(value)));
        Self(Content::Resident(encoded.expect("our types serialize").into()))
    }

    pub fn is_resident(&self) -> bool {
        matches!(self.0, Content::Resident(_))
    }

    /// `None` if it holds something else.
    pub fn try_decode<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        let Content::Resident(value) = &self.0 else { return None };
        postcard::from_bytes(value).ok()
    }

    /// # Panics
    /// If the record is not resident, which [`crate::Files::load`] makes it.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> T {
        let Content::Resident(value) = &self.0 else { panic!("a record is loaded before use") };
        postcard::from_bytes(value).expect("a record with a good checksum holds what we wrote")
    }
}

/// Checksums are seeded with the address, so the old contents of a reused file never pass for new
/// ones, and with this number, so no client can send a body that passes for a record.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Salt(pub u32);

impl Salt {
    fn checksum(self, address: Address, value: &[u8]) -> u32 {
        let seed = self.0 ^ address as u32 ^ (address >> 32) as u32;
        let mut hasher = crc32fast::Hasher::new_with_initial(seed);
        hasher.update(value);
        hasher.finalize()
    }

    /// Appends the record that is to stand at `address`.
    pub fn encode(self, address: Address, value: &impl Serialize, buffer: &mut BytesMut) {
        let start = buffer.len();
        encode_unchecked(value, buffer);
        self.add_checksums(address, &mut buffer[start..]);
    }

    /// Completes whole records from [`encode_unchecked`].
    #[inline]
    pub fn add_checksums(self, mut address: Address, mut records: &mut [u8]) {
        while let Some((length, rest)) = records.split_first_chunk_mut()
            && let Some((checksum, rest)) = rest.split_first_chunk_mut()
        {
            let value;
            (value, records) = rest.split_at_mut(u32::from_le_bytes(*length) as usize);
            *checksum = self.checksum(address, value).to_le_bytes();
            address += (PREFIX_BYTES + value.len()) as u64;
        }
    }

    /// The value of the record that `bytes` begin with, if it is whole and belongs at `address`.
    pub fn verify(self, address: Address, bytes: &[u8]) -> Option<&[u8]> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (checksum, rest) = rest.split_first_chunk()?;
        let value = rest.get(..u32::from_le_bytes(*length) as usize)?;
        (!value.is_empty() && self.checksum(address, value) == u32::from_le_bytes(*checksum)).then_some(value)
    }

    /// The good records among some bytes, passing over whatever is damaged.
    pub fn salvage(self, mut address: Address, mut bytes: Bytes) -> Vec<(Location, Record)> {
        let mut records = Vec::new();
        while !bytes.is_empty() {
            let value_bytes = self.verify(address, &bytes).map(<[u8]>::len);
            let record = bytes.split_to(value_bytes.map_or(1, |length| PREFIX_BYTES + length));
            let location = Location { address, bytes: record.len() as u32 };
            records.extend(
                value_bytes.map(|_| (location, Record(Content::Resident(record.slice(PREFIX_BYTES..))))),
            );
            address += location.bytes();
        }
        records
    }
}

/// Appends a record that has no checksum yet.
#[inline]
pub(crate) fn encode_unchecked(value: &impl Serialize, buffer: &mut BytesMut) {
    let start = buffer.len();
    buffer.put_u64(0);
    postcard::serialize_with_flavor(value, Append(buffer)).expect("our types serialize");
    let length = u32::try_from(buffer.len() - start - PREFIX_BYTES).expect("a record is under 4 GiB");
    buffer[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub(crate) fn encoded_bytes(value: &impl Serialize) -> usize {
    PREFIX_BYTES + postcard::experimental::serialized_size(value).expect("our types serialize")
}

struct Append<'a>(&'a mut BytesMut);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.extend_from_slice(&[byte]);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // A number has just been written byte by byte. Copying it as a slice would stall on those writes.
        let (len, room) = (self.0.len() + bytes.len(), self.0.capacity() - self.0.len());
        if bytes.len() <= 8 && room >= 8 {
            let word = bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
            self.0.extend_from_slice(&word.to_le_bytes());
            self.0.truncate(len);
        } else {
            self.0.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
