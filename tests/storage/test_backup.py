"""`plaitmq backup`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from harness.process import wait_until
from harness.scale.shapes import Queues
from tests.storage.steps import command, contents, store, take_numbers

pytestmark = pytest.mark.plaitmq_only("the command is our own")


@contextmanager
def repeating(step):
    """Calls `step` with 0, 1, 2 and so on in a thread. Gives the list of those that are done."""
    done, stop = [], Event()

    def repeat():
        while not stop.is_set():
            step(len(done))
            done.append(len(done))

    with ThreadPoolExecutor() as pool:
        running = pool.submit(repeat)
        try:
            yield done
        finally:
            stop.set()
            running.result()


def test_copy_under_load_holds_all_that_was_confirmed(broker, tmp_path):
    def churn(_):
        """Has files made, compacted and deleted during the copy."""
        passing = Queues("passing", body_bytes=4000)
        passing.fill(broker, 5000)
        passing.drain(broker, 5000)

    confirmed_before = {}
    with (
        repeating(lambda number: store(broker, "kept", [number])) as confirmed,
        repeating(churn) as rounds,
    ):
        for round_count in (2, 5, 8):
            wait_until(lambda least=round_count: len(rounds) >= least and confirmed, "the load")
            copy = tmp_path / f"copy-{round_count}"
            confirmed_before[copy] = len(confirmed)
            assert command(broker, "backup", copy).returncode == 0
    assert take_numbers(broker, "kept") == confirmed

    for copy, count in confirmed_before.items():
        broker.stop()
        broker.data = copy
        assert command(broker, "store", "check").returncode == 0
        broker.start()
        numbers = take_numbers(broker, "kept")
        assert len(numbers) >= count
        assert numbers == confirmed[: len(numbers)]


def test_earlier_backup_is_not_overwritten(broker, tmp_path):
    copy = tmp_path / "copy"
    assert command(broker, "backup", copy).returncode == 0
    before = contents(copy)
    store(broker, "later", [0])
    result = command(broker, "backup", copy)
    assert result.returncode > 0
    assert str(copy) in result.stderr
    assert contents(copy) == before
