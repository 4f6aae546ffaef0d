"""Disk use follows the live data."""

import pytest

from harness.process import wait_until
from harness.scale.files import DiskUse, allowed_bytes
from harness.scale.shapes import Queues
from harness.scale.space import SURVIVORS, fan_out, pass_through
from tests.storage.steps import take_all

pytestmark = pytest.mark.plaitmq_only("the bounds are our own")


@pytest.mark.parametrize("is_held", [False, True], ids=["flowing", "backlog"])
def test_disk_use_returns_although_every_file_has_a_survivor(broker, is_held):
    rounds = 40
    pass_through(broker, rounds, is_held)
    wait_until(lambda: DiskUse.of(broker.data).most <= allowed_bytes(0), "disk use to return")
    broker.kill()
    broker.start()
    assert list(map(int, take_all(broker, SURVIVORS))) == list(range(rounds))


def test_message_in_100_queues_is_stored_once_and_kept_for_the_last(broker):
    queues, count, text = Queues(queues=100), 20, "routed to a hundred queues"
    fan_out(broker, queues.queues, count, text.encode())
    broker.stop()
    assert sum(path.read_bytes().count(text.encode()) for path in broker.data.iterdir()) == count

    broker.start()
    *others, last = queues.names
    for name in others:
        assert take_all(broker, name) == [text] * count
    broker.stop()
    broker.start()
    assert queues.count(broker) == count
    assert take_all(broker, last) == [text] * count
