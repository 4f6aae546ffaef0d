import time

import pytest

from harness.clients import LIBRARIES
from tests.support.java import finish
from tests.support.rocketmq import Request, RocketWire

pytestmark = pytest.mark.parametrize("library", LIBRARIES["rocketmq"])

ORDER_ID = 5
QUEUE = ORDER_ID % 4


def send_order(client, topic, first_offset):
    """Sends one order's ten steps, and returns the lines that a listener should print."""
    places = [f"queue {QUEUE} offset {first_offset + step}" for step in range(10)]
    assert finish(client.example("RocketSend", topic, ORDER_ID)).lines("SEND_OK ") == places
    return [f"step{step} {place}" for step, place in enumerate(places)]


def test_order_is_consumed_in_order_and_resumed_after_a_kill(broker, client, name):
    expected = send_order(client, name, 0)
    started = time.monotonic()
    first = client.example("RocketListen", name, name)
    assert first.wait_for_lines("received ", 10, timeout=60) == expected
    with RocketWire(broker.ports.rocketmq, name) as wire:
        wire.queue["queueId"] = QUEUE
        wire.wait_for_offset(Request.READ_OFFSET, 10)
    first.kill()

    expected = send_order(client, name, 10)
    rerun = client.example("RocketListen", name, name)
    assert rerun.wait_for_lines("received ", 10, timeout=120) == expected
    # For all the broker knew, the first was still working on a lock that it took after `started`.
    assert time.monotonic() - started >= 30


def test_messages_without_an_order_spread_over_the_queues(client, name):
    sent = finish(client.example("RocketSend", name)).lines("SEND_OK ")
    assert {line.split()[1] for line in sent} == {"0", "1", "2", "3"}
    received = client.example("RocketListen", name, name).wait_for_lines("received ", 10, 60)
    assert sorted(received) == [f"step{step} {place}" for step, place in enumerate(sent)]
