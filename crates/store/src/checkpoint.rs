//! The checkpoint file: which files hold what, the owner's state, and where replay begins.
//!
//! It holds two equal copies of `magic | u16 version | record`, because nothing else in the
//! directory can be read without it.

use bytes::{BufMut, BytesMut};
use serde::{Deserialize, Serialize};

use crate::directory::{Directory, FileName};
use crate::log::Segment;
use crate::record::{Address, LogKind, Salt};
use crate::{Error, FORMAT_VERSION, Result};

const MAGIC: &[u8; 8] = b"plaitmq\n";

#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub salt: Salt,
    pub next_batch_index: u64,
    /// Replay begins at the end of the last.
    pub journal: Vec<Segment>,
    pub pages: Vec<Segment>,
    /// Whatever the store's owner needs to find its maps again.
    pub state: bytes::Bytes,
}

impl Checkpoint {
    pub fn first(salt: Salt) -> Self {
        Self {
            salt,
            next_batch_index: 1,
            journal: vec![Segment::empty(0, Some(FileName::Segment(0)))],
            pages: vec![Segment::empty(LogKind::Pages.first_address(), None)],
            state: bytes::Bytes::new(),
        }
    }

    pub fn open_segment(&self) -> &Segment {
        self.journal.last().expect("a log has an open segment")
    }

    pub fn replay_from(&self) -> Address {
        self.open_segment().range.end
    }

    pub fn file_names(&self) -> impl Iterator<Item = FileName> {
        self.journal.iter().chain(&self.pages).filter_map(|segment| segment.file.as_deref().copied())
    }

    /// A crash leaves the old checkpoint or the new one, each with all of its files.
    pub fn write(&self, directory: &Directory) -> Result<()> {
        let mut copy = BytesMut::from(&MAGIC[..]);
        copy.put_u16_le(FORMAT_VERSION);
        Salt::default().encode(FORMAT_VERSION.into(), self, &mut copy);
        let file = directory.create(FileName::NextCheckpoint)?;
        file.write(0, &[&copy, &copy])?;
        file.sync()?;
        // The packs that it names must be found before it can be.
        directory.sync_names()?;
        directory.rename(FileName::NextCheckpoint, FileName::Checkpoint)?;
        directory.sync_names()
    }

    /// Also returns the damage to one copy, if the other served.
    pub fn read(directory: &Directory) -> Result<(Self, Option<Error>)> {
        let file = directory.open(FileName::Checkpoint)?;
        let bytes = file.read_vec(0, file.size()?)?;
        let (first, second) = bytes.split_at(bytes.len() / 2);
        let damage = |offset: usize| file.damaged(offset as u64);
        match (Self::parse(first), Self::parse(second)) {
            (Some(checkpoint), Some(_)) => Ok((checkpoint, None)),
            (Some(checkpoint), None) => Ok((checkpoint, Some(damage(first.len())))),
            (None, Some(checkpoint)) => Ok((checkpoint, Some(damage(0)))),
            (None, None) => Err(match split_version(first) {
                Some((version, _)) if version > FORMAT_VERSION => {
                    Error::NewerFormat { path: directory.root(), version }
                }
                _ => damage(0),
            }),
        }
    }

    fn parse(copy: &[u8]) -> Option<Self> {
        let (version, record) = split_version(copy).filter(|(version, _)| *version == FORMAT_VERSION)?;
        postcard::from_bytes(Salt::default().verify(version.into(), record)?).ok()
    }
}

fn split_version(copy: &[u8]) -> Option<(u16, &[u8])> {
    let (version, record) = copy.strip_prefix(MAGIC)?.split_first_chunk()?;
    Some((u16::from_le_bytes(*version), record))
}
