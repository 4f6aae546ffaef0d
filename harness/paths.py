"""Where the harness finds the repository and keeps what it fetches or builds."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "target"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the directory `name` under target/, calling `fill` to create it the first time."""
    directory = TARGET / "harness" / name
    directory.parent.mkdir(parents=True, exist_ok=True)
    # Parallel test workers ask for the same directory at the same moment.
    with Path(f"{directory}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        complete = directory / ".complete"
        if not complete.exists():
            shutil.rmtree(directory, ignore_errors=True)
            fill(directory)
            complete.touch()
    return directory
