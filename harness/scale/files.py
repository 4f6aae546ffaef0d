"""The size of a data directory, and its place in the page cache."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MB = 1_000_000


@dataclass(frozen=True)
class DiskUse:
    allocated: int
    apparent: int

    @staticmethod
    def of(directory: Path) -> "DiskUse":
        allocated = apparent = 0
        for path in directory.iterdir():
            # A running broker deletes files at any moment.
            with suppress(FileNotFoundError):
                status = path.stat()
                allocated += status.st_blocks * 512
                apparent += status.st_size
        return DiskUse(allocated, apparent)

    @property
    def most(self) -> int:
        return max(self.allocated, self.apparent)


def allowed_bytes(live_bytes: int) -> int:
    """The disk use that a broker must return to."""
    return 2 * live_bytes + 256 * MB


def evict(directory: Path) -> None:
    """Drops these files, and no others, from the page cache."""
    for path in directory.iterdir():
        with suppress(FileNotFoundError), path.open("rb") as file:
            # Dirty pages would stay.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold_read_speed(directory: Path) -> float:
    """Bytes a second at which the disk gives up these files, read one after another."""
    evict(directory)
    buffer, total, start = bytearray(1 << 20), 0, time.monotonic()
    for path in sorted(directory.iterdir()):
        with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            while count := file.readinto(buffer):
                total += count
    return total / (time.monotonic() - start)
