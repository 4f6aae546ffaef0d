import pika
import pytest
from pika import frame, spec

from tests.support.amqp import (
    AmqpWire,
    Consumer,
    bound,
    deaths,
    declare,
    drain,
    dying_into,
    get,
    publish,
    ready,
    send,
    wait_for_ready,
)

# Each holds two of the bodies below, whatever their headers weigh.
LIMITS = [{"max_length": 2}, {"max_length_bytes": 5}, {"max_length": 9, "max_length_bytes": 4}]


def refused(channel, queue, bodies):
    """Publishes `bodies`, and returns those that the broker answered with a nack."""
    nacked = []
    for body in bodies:
        try:
            send(channel, "", queue, body, headers={"padding": "x" * 100})
        except pika.exceptions.NackError:
            nacked.append(body)
    return nacked


@pytest.mark.parametrize("limit", LIMITS, ids=str)
@pytest.mark.parametrize(
    ("overflow", "kept", "nacked", "died"),
    [
        ({}, "cc dd", "", "aa bb"),
        ({"overflow": "drop-head"}, "cc dd", "", "aa bb"),
        ({"overflow": "drop-head", "queue_type": "quorum"}, "cc dd", "", "aa bb"),
        ({"overflow": "reject-publish"}, "aa bb", "cc dd", ""),
        ({"overflow": "reject-publish-dlx"}, "aa bb", "cc dd", "cc dd"),
    ],
    ids=str,
)
def test_overflow(channel, name, dead, limit, overflow, kept, nacked, died):
    declare(channel, name, **limit, **overflow, **dying_into(dead))
    assert refused(channel, name, ["aa", "bb", "cc", "dd"]) == nacked.split()
    for body in died.split():
        message = get(channel, dead)
        assert (message.body, deaths(message)) == (body, [(name, "maxlen", 1)])
    assert drain(channel, name) == kept.split()
    assert ready(channel, dead) == 0


def test_large_message_pushes_out_several(channel, name):
    publish(channel, declare(channel, name, max_length_bytes=4), ["a", "b", "c", "big"])
    assert drain(channel, name) == ["c", "big"]
    publish(channel, name, ["a", "too big"])
    assert drain(channel, name) == []


@pytest.mark.parametrize("limit", [{"max_length": 1}, {"max_length_bytes": 1}], ids=str)
def test_held_messages_do_not_count(channel, name, limit):
    declare(channel, name, overflow="reject-publish", **limit)
    assert refused(channel, name, "ab") == ["b"]
    get(channel, name)
    assert refused(channel, name, "cd") == ["d"]


@pytest.mark.parametrize(("overflow", "kept"), [("drop-head", "b"), ("reject-publish", "ab")])
def test_requeue_into_a_full_queue(channel, name, overflow, kept):
    publish(channel, declare(channel, name, max_length=1, overflow=overflow), "a")
    held = get(channel, name)
    publish(channel, name, "b")
    channel.basic_reject(held.tag)
    assert drain(channel, name) == list(kept)


def test_length_of_zero_reaches_only_a_ready_consumer(channel, name):
    publish(channel, declare(channel, name, max_length=0), "a")
    consumer = Consumer(channel, name)
    publish(channel, name, "b")
    assert consumer.wait_for(1) == ["b"]


def test_other_queues_keep_their_copy_of_a_refused_message(channel, name):
    channel.exchange_declare(name, "fanout")
    roomy = bound(channel, f"{name}-roomy", name)
    channel.queue_bind(declare(channel, name, max_length=1, overflow="reject-publish"), name)
    send(channel, name, "", "a")
    with pytest.raises(pika.exceptions.NackError):
        send(channel, name, "", "b")
    wait_for_ready(channel, roomy, 2)
    assert drain(channel, name) == ["a"]


@pytest.mark.plaitmq_only("RabbitMQ's full priority queue drops its most urgent message")
def test_full_priority_queue_drops_the_oldest_of_its_least_urgent(channel, name, dead):
    declare(channel, name, max_priority=9, max_length=3, **dying_into(dead))
    for body, priority in {"a": 9, "b": 1, "c": 1, "d": 5, "e": 0}.items():
        publish(channel, name, body, priority=priority)
    wait_for_ready(channel, dead, 2)
    assert drain(channel, dead) == ["b", "e"]
    assert drain(channel, name) == ["a", "d", "c"]


def test_get_in_the_same_packet_as_a_requeue_sees_the_limit(broker, channel, name):
    publish(channel, declare(channel, name, max_length=1), "a")
    with AmqpWire(broker).open() as wire:
        wire.call(spec.Basic.Get(queue=name), spec.Basic.GetOk)
        publish(channel, name, "b")
        methods = [spec.Basic.Reject(1), spec.Basic.Get(queue=name, no_ack=True)]
        wire.write(b"".join(frame.Method(1, method).marshal() for method in methods))
        wait_for_ready(channel, name, 0)
