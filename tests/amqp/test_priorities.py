import random

import pytest

from tests.support.amqp import Consumer, declare, drain, get, publish


def test_every_level_up_to_255_is_distinct(channel, name):
    declare(channel, name, max_priority=255)
    for priority in random.Random(0).sample(range(256), 256):
        publish(channel, name, [priority], priority=priority)
    assert drain(channel, name) == [str(priority) for priority in reversed(range(256))]


@pytest.mark.parametrize(
    ("arguments", "priorities", "order"),
    [
        pytest.param({"max_priority": 5}, [0, None, 0, 1], [3, 0, 1, 2], id="absent is zero"),
        pytest.param({"max_priority": 5}, [4, 5, 200, 5], [1, 2, 3, 0], id="capped"),
        pytest.param({"max_priority": 0}, [1, 2], [0, 1], id="one level"),
        pytest.param(
            {"max_priority": 9, "queue_type": "quorum"},
            [1, 5, 6, 7, 9],
            [4, 3, 2, 1, 0],
            id="quorum",
            marks=pytest.mark.plaitmq_only("RabbitMQ refuses x-max-priority on a quorum queue"),
        ),
    ],
)
def test_rank_decides_order_and_the_property_is_kept(channel, name, arguments, priorities, order):
    declare(channel, name, **arguments)
    for number, priority in enumerate(priorities):
        publish(channel, name, [number], priority=priority)
    for number in order:
        message = get(channel, name)
        assert (message.body, message.properties.priority) == (str(number), priorities[number])


def test_urgent_message_overtakes_all_but_what_is_prefetched(channel, name):
    publish(channel, declare(channel, name, max_priority=5), "abc")
    channel.basic_qos(prefetch_count=2)
    consumer = Consumer(channel, name)
    publish(channel, name, "!", priority=5)
    consumer.wait_for(2)
    channel.basic_ack(2, multiple=True)
    assert consumer.wait_for(4) == ["a", "b", "!", "c"]
