"""Which of a queue's consumers gets a message."""

import pytest

from tests.support.amqp import Consumer, channel_error, declare, publish, ready, x_arguments


def ranked(channel, queue, priority):
    return Consumer(channel, queue, arguments=x_arguments(priority=priority))


def test_lower_priority_gets_only_what_higher_has_no_room_for(channel, queue):
    channel.basic_qos(prefetch_count=2)
    low, plain = ranked(channel, queue, -1), Consumer(channel, queue)
    high = ranked(channel, queue, 9)
    publish(channel, queue, "abcde")
    assert [high.wait_for(2), plain.wait_for(2), low.wait_for(1)] == [["a", "b"], ["c", "d"], ["e"]]
    channel.basic_ack(high.deliveries[0].tag)
    publish(channel, queue, "f")
    assert high.wait_for(3) == ["a", "b", "f"]


def test_equal_priorities_take_turns(channel, queue):
    ranked(channel, queue, 1)
    equals = [ranked(channel, queue, 2) for _ in range(2)]
    publish(channel, queue, "abcd")
    assert sorted(each.wait_for(2) for each in equals) == [["a", "c"], ["b", "d"]]


def test_priority_must_be_an_integer(channel, queue):
    with channel_error(406, "PRECONDITION_FAILED - invalid arg 'x-priority'"):
        ranked(channel, queue, "high")


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_next_consumer_inherits_from_the_single_active_one(connection, channel, name, kind):
    declare(channel, name, single_active_consumer=True, queue_type=kind)
    first, second, third = (Consumer(connection.channel(), name) for _ in range(3))
    publish(channel, name, "abc")
    assert first.wait_for(3) == ["a", "b", "c"]
    first.channel.basic_ack(1)
    first.channel.close()
    assert second.wait_for(2) == ["b", "c"]
    assert all(each.method.redelivered for each in second.deliveries)
    assert not third.deliveries


def test_waiting_consumer_gets_nothing_until_the_active_one_cancels(channel, name):
    declare(channel, name, single_active_consumer=True)
    channel.basic_qos(prefetch_count=1)
    active, waiting = Consumer(channel, name), Consumer(channel, name)
    publish(channel, name, "ab")
    assert active.wait_for(1) == ["a"]
    assert ready(channel, name) == 1
    channel.basic_cancel(active.tag)
    assert waiting.wait_for(1) == ["b"]


def test_single_active_queue_refuses_an_exclusive_consumer(channel, name):
    declare(channel, name, single_active_consumer=True)
    with channel_error(403, "in exclusive use"):
        Consumer(channel, name, exclusive=True)
