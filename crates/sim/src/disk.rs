//! A disk in memory that keeps only the promises of a sync.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use plaitmq_store::{Disk, DiskSpace, File};

/// Small, so that small batches tear. A sector is written whole or not at all.
const SECTOR_BYTES: usize = 64;
/// In the text of every error that the disk makes up.
pub(crate) const FAULT: &str = "simulated fault";

#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

/// A name that goes, a name that comes, or both at once.
type NameChange = (Option<String>, Option<String>, Arc<Mutex<Inode>>);

struct State {
    rng: Rng,
    inodes: Vec<Arc<Mutex<Inode>>>,
    names: BTreeMap<String, Arc<Mutex<Inode>>>,
    durable_names: BTreeMap<String, Arc<Mutex<Inode>>>,
    unsynced_names: Vec<NameChange>,
    capacity_bytes: u64,
    /// After so many more calls the process is dead, and every call fails.
    calls_left: u64,
    failures_per_thousand: u32,
    skips_sync: fn(&str) -> bool,
}

#[derive(Default)]
struct Inode {
    /// What reads see.
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(offset, data) => {
                bytes.resize(bytes.len().max(offset + data.len()), 0);
                bytes[*offset..][..data.len()].copy_from_slice(data);
            }
            Self::Resize(length) => bytes.resize(*length, 0),
        }
    }
}

impl Inode {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.bytes);
        self.unsynced.push(change);
    }

    /// Each unsynced sector reaches the disk by chance, whatever became of those before it.
    fn scatter(&mut self, rng: &mut Rng) {
        let percent = rng.choice([0, 50, 95, 100]).expect("some");
        for change in mem::take(&mut self.unsynced) {
            let Change::Write(start, data) = &change else {
                if rng.u32(..100) < percent {
                    change.apply(&mut self.durable);
                }
                continue;
            };
            let mut done = 0;
            while done < data.len() {
                let length = (SECTOR_BYTES - (start + done) % SECTOR_BYTES).min(data.len() - done);
                if rng.u32(..100) < percent {
                    Change::Write(start + done, data[done..done + length].into()).apply(&mut self.durable);
                }
                done += length;
            }
        }
    }
}

impl State {
    fn call(&mut self) -> io::Result<()> {
        self.calls_left = self.calls_left.saturating_sub(1);
        if self.calls_left == 0 || self.rng.u32(..1000) < self.failures_per_thousand {
            Err(io::Error::other(FAULT))
        } else {
            Ok(())
        }
    }

    fn free_bytes(&self) -> u64 {
        self.capacity_bytes
            .saturating_sub(self.names.values().map(|inode| inode.lock().bytes.len() as u64).sum())
    }

    fn make_room(&self, inode: &Mutex<Inode>, length: usize) -> io::Result<()> {
        let growth = length.saturating_sub(inode.lock().bytes.len()) as u64;
        if growth > self.free_bytes() { Err(io::Error::new(ErrorKind::StorageFull, FAULT)) } else { Ok(()) }
    }

    fn persist_names(&mut self, percent: u32) {
        for (old, new, inode) in mem::take(&mut self.unsynced_names) {
            if self.rng.u32(..100) < percent {
                if let Some(old) = old
                    .filter(|old| self.durable_names.get(old).is_some_and(|known| Arc::ptr_eq(known, &inode)))
                {
                    self.durable_names.remove(&old);
                }
                self.durable_names.extend(new.map(|new| (new, inode)));
            }
        }
        self.inodes.retain(|inode| Arc::strong_count(inode) > 1);
    }
}

impl SimDisk {
    pub fn new(seed: u64, skips_sync: fn(&str) -> bool) -> Self {
        let (inodes, names, durable_names, unsynced_names) = Default::default();
        let (capacity_bytes, calls_left) = (u64::MAX / 4, u64::MAX);
        let rng = Rng::with_seed(seed);
        let state = State {
            rng,
            inodes,
            names,
            durable_names,
            unsynced_names,
            capacity_bytes,
            calls_left,
            failures_per_thousand: 0,
            skips_sync,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn set_faults(&self, calls_left: u64, failures_per_thousand: u32) {
        let mut state = self.0.lock();
        (state.calls_left, state.failures_per_thousand) = (calls_left, failures_per_thousand);
    }

    /// For looking at the engine, which must not be what ends its life.
    pub(crate) fn without_faults<T>(&self, work: impl FnOnce() -> T) -> T {
        let (calls_left, failures_per_thousand) = {
            let state = self.0.lock();
            (state.calls_left, state.failures_per_thousand)
        };
        self.set_faults(u64::MAX, 0);
        let outcome = work();
        self.set_faults(calls_left, failures_per_thousand);
        outcome
    }

    pub fn is_dead(&self) -> bool {
        self.0.lock().calls_left == 0
    }

    /// As if another process took or gave back space.
    pub fn set_free_bytes(&self, free_bytes: u64) {
        let capacity_bytes = self.used_bytes() + free_bytes;
        self.0.lock().capacity_bytes = capacity_bytes;
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().names.values().map(|inode| inode.lock().bytes.len() as u64).sum()
    }

    pub fn lose_power(&self) {
        let state = &mut *self.0.lock();
        state.persist_names(50);
        state.names = state.durable_names.clone();
        for inode in &state.inodes {
            let inode = &mut *inode.lock();
            inode.scatter(&mut state.rng);
            inode.bytes = inode.durable.clone();
        }
    }

    fn file(&self, name: &str, inode: Arc<Mutex<Inode>>) -> Box<dyn File> {
        Box::new(SimFile { disk: self.clone(), name: name.into(), inode })
    }
}

impl Disk for SimDisk {
    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut state = self.0.lock();
        state.call()?;
        let inode = state.names.get(name).cloned().unwrap_or_else(|| {
            let inode = Arc::<Mutex<Inode>>::default();
            state.inodes.push(inode.clone());
            state.names.insert(name.into(), inode.clone());
            state.unsynced_names.push((None, Some(name.into()), inode.clone()));
            inode
        });
        inode.lock().change(Change::Resize(0));
        Ok(self.file(name, inode))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        let mut state = self.0.lock();
        state.call()?;
        Ok(self.file(name, state.names.get(name).ok_or(ErrorKind::NotFound)?.clone()))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        let inode = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.into(), inode.clone());
        state.unsynced_names.push((Some(from.into()), Some(to.into()), inode));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        let inode = state.names.remove(name).ok_or(ErrorKind::NotFound)?;
        state.unsynced_names.push((Some(name.into()), None, inode));
        Ok(())
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let mut state = self.0.lock();
        state.call()?;
        Ok(state.names.keys().cloned().collect())
    }

    fn sync_names(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        state.call()?;
        if !(state.skips_sync)("") {
            state.persist_names(100);
        }
        Ok(())
    }

    fn space(&self) -> io::Result<DiskSpace> {
        let state = self.0.lock();
        Ok(DiskSpace { free_bytes: state.free_bytes(), total_bytes: state.capacity_bytes })
    }

    fn is_pinned(&self) -> bool {
        false
    }

    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }
}

struct SimFile {
    disk: SimDisk,
    name: String,
    inode: Arc<Mutex<Inode>>,
}

impl File for SimFile {
    fn size(&self) -> io::Result<u64> {
        self.disk.0.lock().call()?;
        Ok(self.inode.lock().bytes.len() as u64)
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.0.lock().call()?;
        let (inode, range) = (self.inode.lock(), offset as usize..offset as usize + buffer.len());
        if !buffer.is_empty() {
            buffer.copy_from_slice(inode.bytes.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        }
        Ok(())
    }

    /// One that fails may have written its beginning.
    fn write(&self, offset: u64, parts: &[&[u8]]) -> io::Result<()> {
        let (mut state, mut data) = (self.disk.0.lock(), parts.concat());
        let was_alive = state.calls_left > 0;
        state.make_room(&self.inode, offset as usize + data.len())?;
        let outcome = state.call();
        if outcome.is_err() {
            data.truncate(if was_alive { state.rng.usize(..=data.len()) } else { 0 });
        }
        if !data.is_empty() {
            self.inode.lock().change(Change::Write(offset as usize, data));
        }
        outcome
    }

    fn allocate(&self, bytes: u64) -> io::Result<()> {
        let length = self.inode.lock().bytes.len().max(bytes as usize);
        self.disk.0.lock().make_room(&self.inode, length)?;
        self.truncate(length as u64)
    }

    fn truncate(&self, bytes: u64) -> io::Result<()> {
        self.disk.0.lock().call()?;
        self.inode.lock().change(Change::Resize(bytes as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let (state, inode) = (&mut *self.disk.0.lock(), &mut *self.inode.lock());
        let outcome = state.call();
        if outcome.is_ok() && !(state.skips_sync)(&self.name) {
            inode.unsynced.drain(..).for_each(|change| change.apply(&mut inode.durable));
        } else if outcome.is_err() && state.calls_left > 0 {
            // As Linux does: what could not be written stays readable, and is never tried again.
            inode.unsynced.retain(|change| matches!(change, Change::Resize(_)) || state.rng.bool());
        }
        outcome
    }

    fn read_ahead(&self, _offset: u64, _bytes: u64) {}
}
