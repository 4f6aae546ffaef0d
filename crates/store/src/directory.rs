//! The files of a data directory by name, with errors that say which file failed.

use std::fmt;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::record::{Address, LogKind};
use crate::{Disk, DiskSpace, Error, File, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum FileName {
    /// The journal as it was written, from this address on.
    Segment(Address),
    /// The live parts of a stretch of one log. Numbers are never used twice.
    Pack(LogKind, u64),
    /// Written blocks that wait to become a segment.
    Spare,
    /// Nothing else can be read without a checkpoint, so there are two.
    CheckpointCopy,
    Checkpoint,
    NextCheckpointCopy,
    NextCheckpoint,
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Segment(start) => write!(formatter, "journal-{start:016x}.log"),
            Self::Pack(LogKind::Journal, number) => write!(formatter, "journal-{number:016x}.pack"),
            Self::Pack(LogKind::Pages, number) => write!(formatter, "pages-{number:016x}.pack"),
            Self::Pack(LogKind::Spill, number) => write!(formatter, "spill-{number:016x}.pack"),
            Self::Spare => formatter.write_str("spare"),
            Self::Checkpoint => formatter.write_str("checkpoint"),
            Self::CheckpointCopy => formatter.write_str("checkpoint-copy"),
            Self::NextCheckpointCopy => formatter.write_str("checkpoint-copy.next"),
            Self::NextCheckpoint => formatter.write_str("checkpoint.next"),
        }
    }
}

impl FileName {
    /// `None` for a file that is not ours, which we never touch.
    fn parse(text: &str) -> Option<Self> {
        let digits = text.split(['-', '.']).nth(1).unwrap_or_default();
        let number = u64::from_str_radix(digits, 16).unwrap_or_default();
        let packs = LogKind::ALL.map(|kind| Self::Pack(kind, number));
        [
            Self::Segment(number),
            Self::Spare,
            Self::CheckpointCopy,
            Self::Checkpoint,
            Self::NextCheckpointCopy,
            Self::NextCheckpoint,
        ]
        .into_iter()
        .chain(packs)
        .find(|name| name.to_string() == text)
    }
}

#[derive(Clone)]
pub(crate) struct Directory(pub Arc<dyn Disk>);

impl Directory {
    pub fn root(&self) -> PathBuf {
        self.0.path("")
    }

    pub fn path(&self, name: FileName) -> PathBuf {
        self.0.path(&name.to_string())
    }

    pub fn create(&self, name: FileName) -> Result<Handle> {
        let path = self.path(name);
        let file = self.0.create(&name.to_string()).map_err(Error::io("create", &path))?;
        Ok(Handle { file, path })
    }

    pub fn open(&self, name: FileName) -> Result<Handle> {
        let path = self.path(name);
        match self.0.open(&name.to_string()) {
            Ok(file) => Ok(Handle { file, path }),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::Missing { path }),
            Err(error) => Err(Error::io("open", &path)(error)),
        }
    }

    pub fn rename(&self, from: FileName, to: FileName) -> Result<()> {
        self.0.rename(&from.to_string(), &to.to_string()).map_err(Error::io("rename", &self.path(from)))
    }

    pub fn remove(&self, name: FileName) -> Result<()> {
        match self.0.remove(&name.to_string()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(Error::io("remove", &self.path(name))),
        }
    }

    /// Our files, in order.
    pub fn names(&self) -> Result<Vec<FileName>> {
        let texts = self.0.names().map_err(Error::io("list", &self.root()))?;
        let mut names: Vec<_> = texts.iter().filter_map(|text| FileName::parse(text)).collect();
        names.sort();
        Ok(names)
    }

    pub fn sync_names(&self) -> Result<()> {
        self.0.sync_names().map_err(|cause| Error::Sync { path: self.root(), cause })
    }

    pub fn space(&self) -> Result<DiskSpace> {
        self.0.space().map_err(Error::io("measure", &self.root()))
    }
}

/// An open file.
pub(crate) struct Handle {
    file: Box<dyn File>,
    path: PathBuf,
}

impl Handle {
    pub fn size(&self) -> Result<u64> {
        self.file.size().map_err(Error::io("measure", &self.path))
    }

    /// A file that ends too soon is damaged.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match self.file.read(offset, buffer) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.damaged(offset)),
            outcome => outcome.map_err(Error::io("read", &self.path)),
        }
    }

    pub fn read_vec(&self, offset: u64, bytes: u64) -> Result<Vec<u8>> {
        let mut buffer = vec![0; bytes as usize];
        self.read(offset, &mut buffer)?;
        Ok(buffer)
    }

    pub fn write(&self, offset: u64, parts: &[&[u8]]) -> Result<()> {
        self.file.write(offset, parts).map_err(Error::io("write", &self.path))
    }

    /// Preallocation only makes syncs cheaper, so the journal goes on without it.
    pub fn try_allocate(&self, bytes: u64) {
        if let Err(error) = self.file.allocate(bytes) {
            tracing::debug!("cannot preallocate {}: {error}", self.path.display());
        }
    }

    pub fn truncate(&self, bytes: u64) -> Result<()> {
        self.file.truncate(bytes).map_err(Error::io("truncate", &self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync().map_err(|cause| Error::Sync { path: self.path.clone(), cause })
    }

    pub fn read_ahead(&self, offset: u64, bytes: u64) {
        self.file.read_ahead(offset, bytes);
    }

    pub fn damaged(&self, offset: u64) -> Error {
        Error::Damaged { path: self.path.clone(), offset }
    }
}
