"""Time to live, of messages and of unused queues."""

import time

import pytest

from harness.process import wait_until
from tests.support.amqp import (
    HOUR_MS,
    Consumer,
    after_crash,
    deaths,
    declare,
    drain,
    dying_into,
    exists,
    get,
    publish,
    ready,
    wait_for_ready,
)

BEYOND_32_BITS = 2**32 + 1


def let_pass(channel, milliseconds):
    """Returns once the broker's own timers have run for that long."""
    clock = channel.queue_declare("", arguments={"x-message-ttl": milliseconds}).method.queue
    publish(channel, clock, ["tick"])
    wait_for_ready(channel, clock, 0)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
@pytest.mark.parametrize(
    ("queue_ms", "message_ms"), [(200, None), (None, 200), (200, HOUR_MS), (HOUR_MS, 200)]
)
def test_shorter_time_to_live_applies(channel, name, dead, kind, queue_ms, message_ms):
    ttl = {"message_ttl": queue_ms} if queue_ms else {}
    declare(channel, name, queue_type=kind, **ttl, **dying_into(dead))
    start = time.monotonic()
    publish(channel, name, "a", expiration=message_ms and str(message_ms))
    assert deaths(get(channel, dead)) == [(name, "expired", 1)]
    assert time.monotonic() - start > 0.19
    assert drain(channel, name) == []


@pytest.mark.parametrize("ttl_ms", [BEYOND_32_BITS, 2**27 * 1000])
def test_time_to_live_may_exceed_32_bits(channel, name, ttl_ms):
    declare(channel, name, message_ttl=ttl_ms, expires=ttl_ms)
    publish(channel, name, "a", expiration=str(ttl_ms))
    let_pass(channel, 100)
    assert drain(channel, name) == ["a"]


def test_zero_time_to_live_reaches_only_a_ready_consumer(channel, name, dead):
    declare(channel, name, message_ttl=0, **dying_into(dead))
    publish(channel, name, ["no consumer"])
    assert get(channel, dead).body == "no consumer"
    channel.basic_qos(prefetch_count=1)
    consumer = Consumer(channel, name)
    publish(channel, name, ["ready", "busy"])
    assert get(channel, dead).body == "busy"
    assert consumer.wait_for(1) == ["ready"]


def test_held_message_expires_only_when_it_is_returned(channel, name, dead):
    declare(channel, name, message_ttl=200, **dying_into(dead))
    consumer = Consumer(channel, name)
    publish(channel, name, "a")
    consumer.wait_for(1)
    let_pass(channel, 400)
    assert ready(channel, dead) == 0
    channel.basic_reject(1)
    assert get(channel, dead).body == "a"
    assert consumer.wait_for(1) == ["a"]


def test_stale_message_behind_a_live_one_is_never_delivered(channel, queue):
    publish(channel, queue, "a")
    publish(channel, queue, "b", expiration="50")
    publish(channel, queue, "c")
    let_pass(channel, 100)
    assert drain(channel, queue) == ["a", "c"]


@pytest.mark.plaitmq_only("RabbitMQ expires a message only at the head of its queue")
@pytest.mark.parametrize("arguments", [{}, {"max_priority": 5}, {"queue_type": "quorum"}], ids=str)
def test_message_expires_on_time_wherever_it_is(channel, name, dead, arguments):
    declare(channel, name, **arguments, **dying_into(dead))
    publish(channel, name, ["head"], priority=5)
    for ttl_ms in HOUR_MS, 1200, 100:
        publish(channel, name, [ttl_ms], expiration=str(ttl_ms))
    assert [get(channel, dead).body for _ in range(2)] == ["100", "1200"]
    assert ready(channel, name) == 2
    assert drain(channel, name) == ["head", str(HOUR_MS)]


def test_deadlines_survive_a_crash(broker, channel, name, dead):
    declare(channel, name, **dying_into(dead))
    for ttl_ms in 1500, HOUR_MS:
        publish(channel, name, [ttl_ms], expiration=str(ttl_ms), delivery_mode=2)
    with after_crash(broker) as channel:
        assert get(channel, dead).body == "1500"
        assert drain(channel, name) == [str(HOUR_MS)]


def wait_for_deletion(channel, queue):
    """Watches without touching the queue, since a passive declare would count as use."""
    channel.exchange_declare(queue, auto_delete=True)
    channel.queue_bind(queue, queue)
    wait_until(lambda: not exists(channel.connection, "exchange", queue), "the queue to expire")
    assert not exists(channel.connection, "queue", queue)


def test_unused_queue_expires_without_dead_letters(channel, name, dead):
    publish(channel, declare(channel, name, expires=1000, **dying_into(dead)), "a")
    wait_for_deletion(channel, name)
    assert ready(channel, dead) == 0


def test_consumer_keeps_a_queue_from_expiring(channel, name):
    consumer = Consumer(channel, declare(channel, name, expires=1000))
    let_pass(channel, 1300)
    channel.basic_cancel(consumer.tag)
    wait_for_deletion(channel, name)


@pytest.mark.parametrize(
    "use",
    [drain, ready, lambda channel, name: declare(channel, name, expires=1000)],
    ids=["get", "passive declare", "declare"],
)
def test_use_renews_a_queue(channel, name, use):
    declare(channel, name, expires=1000)
    channel.exchange_declare(name, auto_delete=True)
    channel.queue_bind(name, name)
    for _ in range(14):
        let_pass(channel, 100)
        use(channel, name)
    assert exists(channel.connection, "exchange", name)
