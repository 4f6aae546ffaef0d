"""Disk use: of a message in many queues, and after much has passed a few survivors."""

import time
from collections.abc import Iterator

from harness.brokers import Broker
from harness.process import wait_until
from harness.scale.amqp import Amqp
from harness.scale.broker import fresh_broker
from harness.scale.files import MB, DiskUse, allowed_bytes
from harness.scale.report import Row, megabytes
from harness.scale.shapes import Queues

_BODY_BYTES = 1000
_ROUND_MESSAGES = 10 * MB // _BODY_BYTES
_ROUNDS = 200
SURVIVORS = "survivors"


def fanout(_messages: int) -> Iterator[Row]:
    count, body = 20_000, bytes(16_000)
    for queues in (1, 100):
        with fresh_broker() as broker:
            fan_out(broker, queues, count, body)
            broker.stop()
            use = DiskUse.of(broker.data)
        cells = {
            "Allocated": megabytes(use.allocated),
            "Per message": f"{use.allocated // count:,} B",
            "Times the body": f"{use.allocated / count / len(body):.2f}",
        }
        yield Row(f"{count:,} messages of {len(body):,} B", f"Routed to {queues}", cells)


def fan_out(broker: Broker, queues: int, count: int, body: bytes) -> None:
    """Routes every message to all of `Queues(queues=queues)`."""
    with Amqp(broker) as amqp:
        for name in Queues(queues=queues).names:
            amqp.declare(name)
            amqp.bind(name, "amq.fanout")
        for _ in range(count):
            amqp.publish("", body, "amq.fanout")
        amqp.wait_for_confirms()


def reclaim(_messages: int) -> Iterator[Row]:
    allowed = allowed_bytes(_ROUNDS * _BODY_BYTES)
    for label, is_held in (("Consumed as it comes", False), ("Consumed at the end", True)):
        with fresh_broker() as broker:
            peak = pass_through(broker, _ROUNDS, is_held)
            ended, at_end = time.monotonic(), DiskUse.of(broker.data)
            wait_until(lambda: DiskUse.of(broker.data).most <= allowed, "disk use to return")
            seconds = time.monotonic() - ended
            time.sleep(5)
            cells = {
                "Peak": _both(peak),
                "At the last ack": _both(at_end),
                f"Within {megabytes(allowed)} after": f"{seconds:.1f} s",
                "5 s later": _both(DiskUse.of(broker.data)),
            }
        yield Row("2 GB, leaving a message per 10 MB (allocated / apparent)", label, cells)


def pass_through(broker: Broker, rounds: int, is_held: bool) -> DiskUse:
    """Each round passes 10 MB and leaves its number in `SURVIVORS`. Returns the peak disk use."""
    held, uses = [], []
    with Amqp(broker) as amqp:
        amqp.declare(SURVIVORS)
        for number in range(rounds):
            # The load generator fills only an empty queue.
            queue = Queues(f"held{number}" if is_held else "passing", body_bytes=_BODY_BYTES)
            queue.fill(broker, _ROUND_MESSAGES)
            amqp.publish(SURVIVORS, str(number).ljust(_BODY_BYTES).encode())
            amqp.wait_for_confirms()
            uses.append(DiskUse.of(broker.data))
            if is_held:
                held.append(queue)
            else:
                queue.drain(broker, _ROUND_MESSAGES)
    for queue in held:
        queue.drain(broker, _ROUND_MESSAGES)
    return max(uses, key=lambda use: use.most)


def _both(use: DiskUse) -> str:
    return f"{megabytes(use.allocated)} / {megabytes(use.apparent)}"
