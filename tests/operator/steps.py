"""What several of these tests do first."""

import time

from tests.support.amqp import declare, dying_into, publish, ready, reject_next
from tests.support.api import eventually

DURABLE = {"delivery_mode": 2}


def now_ms():
    return int(time.time() * 1000)


def kill(channel, queue, *bodies, **properties):
    """Has messages rejected in `queue`, whose dead letters go to the queue "dead"."""
    declare(channel, queue, **dying_into(declare(channel, "dead")))
    publish(channel, queue, bodies, **DURABLE, **properties)
    for _ in bodies:
        reject_next(channel, queue)
    # A reject has no answer, but this has.
    ready(channel, queue)


def fill(api, queue, count, last):
    """Makes a queue of `count` messages: their numbers, and finally the draft `last`."""
    lines = "".join(f'{{"body": "{number}"}}\n' for number in range(count - 1))
    api.post("messages/import", lines.encode(), name=api.create(queue))
    api.publish(queue, last.pop("body"), **last)
    eventually(lambda: api.get("queue", name=queue)["messages"], count)
