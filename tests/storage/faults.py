"""Ways to damage a data directory.

Each takes a broker that has stored nothing, gives it `COUNT` messages in each of the queues
"hurt" and "spared", stops it, does its harm and returns what should be said of it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.storage.steps import body, store

COUNT = 300
VICTIM = 150
# Of padding, which spreads the messages over three journal files.
LARGE = 128_000


@dataclass
class Fault:
    path: Path
    # Of the flipped bit. None if the file is missing.
    offset: int | None = None
    # The messages of "hurt" whose bytes are gone.
    lost: set[int] = field(default_factory=set)

    def assert_named_in(self, text):
        if self.offset is None:
            assert f"{self.path} is missing" in text
            return
        pattern = rf"{re.escape(str(self.path))} is damaged at offset (\d+)"
        # A checksum places the damage only at the start of its record.
        assert any(0 <= self.offset - int(at) < 300 for at in re.findall(pattern, text)), text

    @property
    def survivors(self):
        return [number for number in range(COUNT) if number not in self.lost]


def fill_and_stop(broker):
    store(broker, "spared", range(COUNT))
    store(broker, "hurt", range(COUNT))
    assert broker.stop() == 0


def fill_and_crash(broker):
    """Leaves every message in the journal's tail."""
    broker.stop()
    checkpoint = broker.data / "checkpoint"
    empty = checkpoint.read_bytes()
    broker.start()
    store(broker, "spared", range(COUNT))
    store(broker, "hurt", range(COUNT))
    broker.kill()
    # As if no later checkpoint had been finished, however long the filling took.
    checkpoint.write_bytes(empty)


def locate(broker, number):
    """The file and offset of the middle of a message in "hurt"."""
    wanted = body("hurt", number)
    files = ((path, path.read_bytes().find(wanted)) for path in broker.data.glob("journal-*"))
    [(path, offset)] = [(path, offset) for path, offset in files if offset >= 0]
    return path, offset + len(wanted) // 2


def flip(path, offset, lost=()):
    with path.open("r+b") as file:
        file.seek(offset)
        flipped = file.read(1)[0] ^ 1
        file.seek(offset)
        file.write(bytes([flipped]))
    return Fault(path, offset, set(lost))


def remove(path, lost=()):
    path.unlink()
    return Fault(path, None, set(lost))


def flipped_message(broker):
    fill_and_stop(broker)
    return flip(*locate(broker, VICTIM), lost=[VICTIM])


def flipped_tail(broker):
    fill_and_crash(broker)
    return flip(*locate(broker, VICTIM), lost=[VICTIM])


def flipped_page(broker):
    fill_and_stop(broker)
    return flip(max(broker.data.glob("pages-*")), 20)


def flipped_checkpoint(broker):
    fill_and_stop(broker)
    return flip(broker.data / "checkpoint", 30)


def flipped_checkpoint_copy(broker):
    fill_and_stop(broker)
    return flip(broker.data / "checkpoint-copy", 30)


def missing_pages(broker):
    fill_and_stop(broker)
    return remove(max(broker.data.glob("pages-*")))


def missing_checkpoint(broker):
    fill_and_stop(broker)
    return remove(broker.data / "checkpoint")


def missing_journal_file(broker):
    store(broker, "spared", range(COUNT))
    for number in range(0, COUNT, 10):
        store(broker, "hurt", range(number, number + 10))
        store(broker, "padding", range(20), LARGE)
    assert broker.stop() == 0
    _, middle, *_ = sorted(broker.data.glob("journal-*.log"))
    held = middle.read_bytes()
    return remove(middle, lost=map(int, re.findall(rb"hurt (\d+) \.", held)))


FOUND_AT_START = [
    flipped_tail,
    flipped_checkpoint,
    flipped_checkpoint_copy,
    missing_pages,
    missing_checkpoint,
    missing_journal_file,
]
ALL = [*FOUND_AT_START, flipped_message, flipped_page]
