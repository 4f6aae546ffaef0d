use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

const REPAIR: &str = "restore a backup, or stop the broker and run `plaitmq store repair`";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// Never retried: the system may have dropped the data and would report success next time.
    #[error("cannot sync {path}: {cause}; check the disk, then start the broker again")]
    Sync { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged at offset {offset}; {REPAIR}")]
    Damaged { path: PathBuf, offset: u64 },
    #[error("{path} is missing; {REPAIR}")]
    Missing { path: PathBuf },
    #[error(
        "{path} has data format {version}, and this plaitmq reads formats up to {}; use the newer plaitmq that wrote it",
        crate::FORMAT_VERSION
    )]
    NewerFormat { path: PathBuf, version: u16 },
    #[error(
        "{path} has data format {version}, which only builds before the first release wrote; consume its messages with that build, and give this one a new --data-dir"
    )]
    UnreleasedFormat { path: PathBuf, version: u16 },
    #[error(
        "the data directory {path} is in use by another plaitmq; stop that one, or choose another --data-dir"
    )]
    InUse { path: PathBuf },
    #[error("{0}, and its copy is unreadable too; nothing can be read without one, so restore a backup")]
    NoCheckpoint(String),
    #[error("{path} is not a plaitmq data directory")]
    NoData { path: PathBuf },
    #[error("{path} already holds data; choose a new or empty directory")]
    NotEmpty { path: PathBuf },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }

    /// Whether the broker must stop, as opposed to trying again later.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::Sync { .. })
    }

    /// What is wrong, without the advice.
    pub fn finding(&self) -> String {
        let text = self.to_string();
        text.strip_suffix(REPAIR).map_or(&*text, |finding| finding.trim_end_matches("; ")).into()
    }

    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Missing { .. })
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}
