"""A million messages that wait for scattered times."""

import random
import time
from bisect import bisect

import pytest
from pika import frame, spec

from harness.process import wait_until
from tests.support.amqp import (
    HOUR_MS,
    AmqpWire,
    after_crash,
    bound,
    declare,
    dying_into,
    ready,
    x_arguments,
)

COUNT = 1_000_000
BODY = bytes(200)
WAITS_MS = range(5000, 15_000, 10)
MEMORY_BOUND = 150_000_000


def delayed(channel, name):
    arguments = x_arguments(delayed_type="fanout")
    channel.exchange_declare(name, "x-delayed-message", durable=True, arguments=arguments)
    bound(channel, f"{name}-due", name)
    return spec.Basic.Publish(exchange=name), lambda wait_ms: {"headers": {"x-delay": wait_ms}}


def expiring(channel, name):
    declare(channel, name, **dying_into(declare(channel, f"{name}-due")))
    return spec.Basic.Publish(routing_key=name), lambda wait_ms: {"expiration": str(wait_ms)}


@pytest.mark.plaitmq_only("RabbitMQ expires only at the head, and needs a plugin to delay")
@pytest.mark.parametrize("arrange", [delayed, expiring])
def test_timers_cost_disk_not_memory_and_survive_a_crash(broker, channel, name, arrange):
    method, waiting = arrange(channel, name)

    def encode(wait_ms):
        properties = spec.BasicProperties(delivery_mode=2, **waiting(wait_ms))
        frames = (
            frame.Method(1, method),
            frame.Header(1, len(BODY), properties),
            frame.Body(1, BODY),
        )
        return b"".join(each.marshal() for each in frames)

    batch = b"".join(map(encode, random.Random(0).sample(WAITS_MS, len(WAITS_MS))))
    batches = COUNT // len(WAITS_MS)
    start = time.monotonic()
    with AmqpWire(broker).open() as wire:
        for _ in range(batches):
            wire.write(batch)
            assert broker.anonymous_memory() < MEMORY_BOUND
        # Its confirm shows that all before it are on disk.
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.write(encode(HOUR_MS))
        wire.expect(spec.Basic.Ack)

    with after_crash(broker) as channel:

        def all_arrived():
            arrived = ready(channel, f"{name}-due")
            assert arrived <= batches * bisect(WAITS_MS, (time.monotonic() - start) * 1000)
            assert broker.anonymous_memory() < MEMORY_BOUND
            return arrived == COUNT

        wait_until(all_arrived, "every message to come due", timeout=150)
