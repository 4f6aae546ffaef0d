"""A small, real file system that only this test sees."""

import errno
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness.process import Process, require


@contextmanager
def small_disk(directory, size):
    """Gives the path of a new tmpfs, which lasts as long as the process that mounted it."""
    point = directory / "disk"
    point.mkdir()
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = 'mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec cat'
    unshare = [require("unshare", "install util-linux"), "--mount", *as_root]
    holder = Process("mount", [*unshare, "sh", "-c", script, "sh", str(size), point], directory)
    try:
        holder.wait_for_lines("mounted")
        # The way into the holder's mount namespace for processes outside it.
        disk = Path(f"/proc/{holder.pid}/root{point}")
        status = os.statvfs(disk)
        assert status.f_blocks * status.f_frsize == size
        yield disk
    finally:
        holder.kill()


@contextmanager
def filled(disk):
    """Takes every free byte of the disk, and gives them back afterwards."""
    with tempfile.TemporaryFile(dir=disk, buffering=0) as hog:
        try:
            while True:
                hog.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        yield
