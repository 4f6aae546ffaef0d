"""What `plaitmq serve` does with a damaged data directory."""

import os

import pytest
from pika import frame, spec

from tests.storage import faults
from tests.storage.faults import COUNT, VICTIM
from tests.storage.steps import body, command, contents, store, take_numbers
from tests.support.amqp import AmqpWire
from tests.support.broker import wait_for_log

pytestmark = pytest.mark.plaitmq_only("the data format is our own")

INTERNAL_ERROR = 541


def serve(broker):
    return command(broker, "serve", "--port-offset", broker.port_offset)


def consume_until_closed(broker, no_ack):
    """The bodies that a consumer of "hurt" gets before the broker closes its connection."""
    bodies = []
    with AmqpWire(broker).open() as wire:
        wire.send(spec.Basic.Consume(queue="hurt", no_ack=no_ack))
        while (received := wire.receive()).channel_number != 0:
            if isinstance(received, frame.Body):
                bodies.append(received.fragment)
    assert received.method.reply_code == INTERNAL_ERROR
    assert len(bodies) <= VICTIM
    assert bodies == [body("hurt", number) for number in range(len(bodies))]
    return bodies


@pytest.mark.parametrize("is_zero_filled", [False, True], ids=["short", "zeros"])
def test_torn_tail_is_cut(broker, is_zero_filled):
    faults.fill_and_crash(broker)
    path, offset = faults.locate(broker, COUNT - 1)
    size = path.stat().st_size
    os.truncate(path, offset)
    if is_zero_filled:
        os.truncate(path, size)

    broker.start()
    wait_for_log(broker, "cutting", str(path), "offset")
    store(broker, "hurt", [COUNT])
    broker.kill()
    broker.start()
    assert take_numbers(broker, "hurt") == [*range(COUNT - 1), COUNT]


def test_flipped_message_is_never_served(broker):
    fault = faults.flipped_message(broker)
    broker.start()
    consume_until_closed(broker, no_ack=False)
    wait_for_log(broker, "is damaged")
    fault.assert_named_in(broker.log())
    store(broker, "spared", [COUNT])
    assert take_numbers(broker, "spared") == list(range(COUNT + 1))


def test_flipped_message_costs_an_auto_ack_consumer_no_other(broker):
    fault = faults.flipped_message(broker)
    broker.start()
    received = len(consume_until_closed(broker, no_ack=True))
    broker.stop()

    assert command(broker, "store", "repair").returncode == 0
    broker.start()
    assert take_numbers(broker, "hurt") == fault.survivors[received:]


@pytest.mark.parametrize("harm", faults.FOUND_AT_START)
def test_damage_stops_the_start_and_nothing_is_touched(broker, harm):
    fault = harm(broker)
    before = contents(broker.data)
    result = serve(broker)
    assert result.returncode > 0
    assert "plaitmq ready" not in result.stdout
    fault.assert_named_in(result.stderr)
    assert contents(broker.data) == before


@pytest.mark.parametrize("action", ["serve", "check", "repair"])
def test_newer_format_is_refused(broker, action):
    faults.fill_and_stop(broker)
    checkpoint = bytearray((broker.data / "checkpoint").read_bytes())
    newer = int.from_bytes(checkpoint[8:10], "little") + 1
    checkpoint[8:10] = newer.to_bytes(2, "little")
    for name in ["checkpoint", "checkpoint-copy"]:
        (broker.data / name).write_bytes(checkpoint)
    before = contents(broker.data)

    result = serve(broker) if action == "serve" else command(broker, "store", action)
    assert result.returncode > 0
    assert f"data format {newer}" in result.stderr
    assert "newer plaitmq" in result.stderr
    assert contents(broker.data) == before
