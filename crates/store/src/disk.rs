//! All that the store asks of a file system.

use std::io;
use std::path::PathBuf;

/// One flat directory. Nothing is durable until it is synced: a file's bytes by [`File::sync`],
/// and its name by [`Disk::sync_names`].
pub trait Disk: Send + Sync {
    /// Creates an empty file, or empties the one of that name.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn names(&self) -> io::Result<Vec<String>>;
    fn sync_names(&self) -> io::Result<()>;
    fn space(&self) -> io::Result<DiskSpace>;
    /// Whether a backup is reading the directory, so that no file may be removed or reused.
    fn is_pinned(&self) -> bool;
    /// Where an operator finds the file.
    fn path(&self, name: &str) -> PathBuf;
}

pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    /// Fills the whole buffer.
    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;
    /// Writes all the parts, one after another.
    fn write(&self, offset: u64, parts: &[&[u8]]) -> io::Result<()>;
    /// Reserves space, extending the file with zeros to at least this size.
    fn allocate(&self, bytes: u64) -> io::Result<()>;
    fn truncate(&self, bytes: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Starts reading a range into the system's cache, without waiting for it.
    fn read_ahead(&self, offset: u64, bytes: u64);
}

#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    pub free_bytes: u64,
    pub total_bytes: u64,
}
