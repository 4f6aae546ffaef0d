"""The channel-wide limit, and changes of either limit."""

import pytest

from tests.support.amqp import Consumer, declare, get, publish, ready, wait_for_ready


@pytest.fixture
def backlog(channel, name):
    publish(channel, declare(channel, name), range(10))
    return name


def test_global_limit_is_shared_by_a_channels_consumers(channel, backlog):
    other = declare(channel, f"{backlog}-other")
    publish(channel, other, "ab")
    channel.basic_qos(prefetch_count=3, global_qos=True)
    assert Consumer(channel, other).wait_for(2) == ["a", "b"]
    second = Consumer(channel, backlog)
    assert second.wait_for(1) == ["0"]
    assert ready(channel, backlog) == 9
    channel.basic_ack(2, multiple=True)
    assert second.wait_for(3) == ["0", "1", "2"]
    assert ready(channel, backlog) == 7


@pytest.mark.parametrize(
    "shared",
    [
        True,
        pytest.param(
            False,
            marks=pytest.mark.plaitmq_only(
                "RabbitMQ applies a new per-consumer prefetch only to later consumers"
            ),
        ),
    ],
    ids=["global", "per consumer"],
)
def test_new_limit_reaches_a_running_consumer(channel, backlog, shared):
    channel.basic_qos(prefetch_count=1, global_qos=shared)
    consumer = Consumer(channel, backlog)
    consumer.wait_for(1)
    channel.basic_qos(prefetch_count=4, global_qos=shared)
    consumer.wait_for(4)
    channel.basic_qos(prefetch_count=2, global_qos=shared)
    channel.basic_ack(3, multiple=True)
    consumer.wait_for(5)
    assert ready(channel, backlog) == 5
    channel.basic_qos(prefetch_count=0, global_qos=shared)
    consumer.wait_for(10)


def test_both_limits_hold_together(channel, backlog):
    channel.basic_qos(prefetch_count=2)
    channel.basic_qos(prefetch_count=3, global_qos=True)
    assert Consumer(channel, backlog).wait_for(2) == ["0", "1"]
    assert Consumer(channel, backlog).wait_for(1) == ["2"]
    assert ready(channel, backlog) == 7


@pytest.mark.parametrize("shared", [True, False], ids=["global", "per consumer"])
def test_limit_spares_gets_and_consumers_that_never_acknowledge(channel, backlog, shared):
    channel.basic_qos(prefetch_count=1, global_qos=shared)
    assert [get(channel, backlog).body for _ in range(2)] == ["0", "1"]
    carefree = Consumer(channel, backlog, auto_ack=True)
    carefree.wait_for(8)
    channel.basic_cancel(carefree.tag)
    publish(channel, backlog, "a")
    assert Consumer(channel, backlog).wait_for(1) == ["a"]


@pytest.mark.plaitmq_only("RabbitMQ refuses global prefetch on a quorum queue")
def test_global_limit_holds_on_a_quorum_queue(channel, name):
    publish(channel, declare(channel, name, queue_type="quorum"), "abc")
    channel.basic_qos(prefetch_count=2, global_qos=True)
    assert Consumer(channel, name).wait_for(2) == ["a", "b"]
    wait_for_ready(channel, name, 1)
