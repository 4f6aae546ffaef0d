"""The latency of one light, durable queue while the broker works on a backlog."""

import itertools
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.brokers import Broker
from harness.process import wait_until
from harness.scale.amqp import Amqp
from harness.scale.broker import fresh_broker
from harness.scale.files import MB, DiskUse, evict
from harness.scale.report import Row, milliseconds
from harness.scale.shapes import BODY_BYTES, Queues

_RATE = 1000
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
    """Leaves survivors in every file, and waits until most have been copied out."""
    # Tighter than the target, which a small backlog meets before compaction has begun.
    compacted = 2 * DiskUse.of(broker.data).allocated // 5 + 100 * MB
    with Amqp(broker) as amqp:
        for name in queues.names[queues.queues // 5 :]:
            amqp.delete(name)
    wait_until(lambda: DiskUse.of(broker.data).allocated < compacted, "compaction", timeout=600)


def _during(label: str, broker: Broker, work: Callable[[], object]) -> Row:
    with (
        Amqp(broker, confirms=False) as producer,
        Amqp(broker) as consumer,
        ThreadPoolExecutor() as pool,
    ):
        consumer.declare(_QUEUE)
        consumer.consume(_QUEUE)
        received, done = pool.submit(_receive, consumer), pool.submit(work)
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
