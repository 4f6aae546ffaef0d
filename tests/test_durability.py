"""What a restart keeps, for each protocol through its own Durability.java.

Message n travels in lane n % 4: a priority in AMQP and JMS, a queue in RocketMQ.
"""

import pytest

from harness.clients import LIBRARIES
from tests.support.broker import crash_shortly

LANES = 4
FOR_EVER = 2**31 - 1


def received(process):
    """(lane, number) of each message that the program printed."""
    return [tuple(map(int, line.split())) for line in process.lines("received ")]


@pytest.mark.parametrize(
    ("protocol", "ranked"),
    [
        ("amqp", True),
        ("openwire", False),
        pytest.param(
            "openwire", True, marks=pytest.mark.plaitmq_only("ActiveMQ ignores JMSPriority")
        ),
        ("rocketmq", False),
    ],
)
def test_confirmed_messages_survive_a_crash_under_load(broker, client, ranked):
    sender = client.start("Durability.send", FOR_EVER)
    sender.wait_for_lines("confirmed ", 2000, timeout=90)
    assert sender.running
    broker.kill()
    sender.kill()
    broker.start()

    messages = received(client.run("Durability.drain"))
    numbers = [number for _, number in messages]
    assert len(set(numbers)) == len(numbers)
    assert not set(map(int, sender.lines("confirmed "))) - set(numbers)
    for lane in range(LANES):
        in_lane = [number for each, number in messages if each == lane]
        assert in_lane == list(range(lane, lane + LANES * len(in_lane), LANES))
    if ranked:
        lanes = [lane for lane, _ in messages]
        assert lanes == sorted(lanes, reverse=True)


def stop(broker):
    broker.stop()


@pytest.mark.parametrize("protocol", LIBRARIES)
@pytest.mark.parametrize(
    "end",
    [stop, pytest.param(crash_shortly, marks=pytest.mark.plaitmq_only("peers take seconds"))],
)
def test_consumed_messages_do_not_come_back(broker, client, end):
    client.run("Durability.send", 40)
    taken = received(client.run("Durability.take", 10))
    end(broker)
    broker.start()

    rest = received(client.run("Durability.drain"))
    assert sorted(number for _, number in taken + rest) == list(range(40))


@pytest.mark.parametrize("protocol", ["amqp", "openwire"])
def test_transient_messages_are_gone_after_a_restart(broker, client):
    client.run("Durability.sendTransient")
    broker.stop()
    broker.start()
    assert received(client.run("Durability.drain")) == []
