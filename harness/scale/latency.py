"""The latency of one light, durable queue while the broker works on a backlog."""

import itertools
import struct
import time
from collections.abc import Callable, Iterator

from harness.brokers import Broker
from harness.scale.amqp import Amqp
from harness.scale.background import in_background
from harness.scale.broker import fresh_broker
from harness.scale.files import DiskUse, evict
from harness.scale.report import Row, milliseconds
from harness.scale.shapes import BODY_BYTES, Queues

_RATE = 1000
# Compacted files go only after a checkpoint.
_CHECKPOINT_INTERVAL_SECONDS = 2
_QUEUE = "probe"
_END = b"end"
_STAMP = struct.Struct(f"d{BODY_BYTES - 8}x")


def latency(messages: int) -> Iterator[Row]:
    one = Queues()
    with fresh_broker() as broker:
        yield _during("Quiet", broker, lambda: time.sleep(3))
        yield _during("A fill, with its checkpoints", broker, lambda: one.fill(broker, messages))
        # As busy as a cold drain, so the two differ by what the disk adds.
        yield _during("A warm drain", broker, lambda: one.drain(broker, messages))
        one.fill(broker, messages)
        evict(broker.data)
        yield _during("A cold drain", broker, lambda: one.drain(broker, messages))
    with fresh_broker() as broker:
        ten = Queues(queues=10)
        ten.fill(broker, messages)
        yield _during("Compaction", broker, lambda: _leave_a_fifth(broker, ten))


def _leave_a_fifth(broker: Broker, queues: Queues) -> None:
    """Leaves survivors in every file, and waits until disk use has stopped falling."""
    with Amqp(broker) as amqp:
        for name in queues.names[queues.queues // 5 :]:
            amqp.delete(name)
    least, fell = DiskUse.of(broker.data).allocated, time.monotonic()
    while time.monotonic() < fell + _CHECKPOINT_INTERVAL_SECONDS:
        time.sleep(0.05)
        if (allocated := DiskUse.of(broker.data).allocated) < least:
            least, fell = allocated, time.monotonic()


def _during(label: str, broker: Broker, work: Callable[[], object]) -> Row:
    with (
        Amqp(broker, confirms=False) as producer,
        Amqp(broker) as consumer,
    ):
        consumer.declare(_QUEUE)
        consumer.consume(_QUEUE)
        received, done = in_background(lambda: _receive(consumer)), in_background(work)
        # Stamped with when it was due, so that a stall counts against every message it delays.
        for due in itertools.count(time.monotonic(), 1 / _RATE):
            time.sleep(max(0, due - time.monotonic()))
            producer.publish(_QUEUE, _STAMP.pack(due))
            if done.done():
                break
        producer.publish(_QUEUE, _END)
        done.result()
        delays = sorted(received.result())
        producer.delete(_QUEUE)
    cells = {
        "Samples": f"{len(delays):,}",
        "p50": milliseconds(delays[len(delays) // 2]),
        "p99": milliseconds(delays[len(delays) * 99 // 100]),
        "Worst": milliseconds(delays[-1]),
    }
    return Row(f"Another queue's latency at {_RATE:,} msg/s", label, cells)


def _receive(consumer: Amqp) -> list[float]:
    return [time.monotonic() - _STAMP.unpack(body)[0] for body in iter(consumer.delivery, _END)]
