"""A backlog's life: filled, crashed, restarted and drained from a cold page cache."""

import time
from collections.abc import Iterator

from harness.brokers import Broker
from harness.process import HarnessError
from harness.scale.amqp import Amqp
from harness.scale.broker import fresh_broker, starting
from harness.scale.files import MB, DiskUse, cold_read_speed, evict
from harness.scale.report import Row, megabytes, milliseconds, verdict
from harness.scale.shapes import BODY_BYTES, Queues, Shape
from harness.scale.watch import Cost, peak_resident_memory, watch


def idle(_messages: int) -> Iterator[Row]:
    with fresh_broker() as broker:
        broker.stop()
        with starting(broker) as launched, Amqp(broker):
            ready = time.monotonic() - launched
        # Long enough for the periodic work to have run.
        anonymous = watch(broker, lambda: time.sleep(3)).peak_anonymous_bytes
        cells = {
            "Ready": milliseconds(ready),
            "Within 0.1 s": verdict(ready < 0.1),
            **_memory(anonymous, peak_resident_memory(broker), 10 * MB),
        }
    yield Row("Idle", "No messages", cells)


def life(label: str, shape: Shape, messages: int) -> Iterator[Row]:
    with fresh_broker() as broker:
        yield Row("Filling", label, _fill(broker, shape, messages))
        broker.kill()
        yield Row("Cold restart after kill -9", label, _restart(broker, shape, messages))
        if not shape.is_durable:
            shape.fill(broker, messages)
        yield Row("Cold drain", label, _drain(broker, shape, messages))


def interleaved(messages: int) -> Iterator[Row]:
    for queues in (2, 10, 100):
        with fresh_broker() as broker:
            Queues(queues=queues).fill(broker, messages)
            broker.kill()
            broker.start()
            cells = _drain(broker, Queues(), messages // queues)
        yield Row("Cold drain", f"One of {queues} interleaved queues", cells)


def _fill(broker: Broker, shape: Shape, messages: int) -> dict[str, str]:
    depths: list[tuple[float, int]] = []
    with shape.gauge(broker) as depth:

        def sample() -> None:
            count = depth()
            depths.append((time.monotonic(), count))

        cost = watch(broker, lambda: shape.fill(broker, messages), sample)
    return {
        "Overall": f"{messages / cost.seconds:,.0f} msg/s",
        "First tenth": _rate(depths, 0, messages // 10),
        "Last tenth": _rate(depths, messages - messages // 10, messages),
        "On disk": megabytes(DiskUse.of(broker.data).allocated),
        **_peaks(cost),
    }


def _rate(depths: list[tuple[float, int]], low: int, high: int) -> str:
    within = [(moment, depth) for moment, depth in depths if low < depth < high]
    if len(within) < 2:
        return "too brief"
    (start, first), (end, last) = within[0], within[-1]
    return f"{(last - first) / (end - start):,.0f} msg/s"


def _restart(broker: Broker, shape: Shape, messages: int) -> dict[str, str]:
    evict(broker.data)
    expected = messages if shape.is_durable else 0
    with starting(broker) as launched:
        count = shape.count(broker)
        counted = time.monotonic() - launched
        if count != expected:
            raise HarnessError(f"{count} messages after the restart, and not {expected}")
        if count:
            shape.peek(broker)
        delivered = time.monotonic() - launched
        with Amqp(broker) as amqp:
            amqp.declare("other")
            amqp.publish("other", bytes(BODY_BYTES))
            amqp.wait_for_confirms()
        confirmed = time.monotonic() - launched
    return {
        "Exact counters": milliseconds(counted),
        "First delivery": milliseconds(delivered) if count else "none left",
        "Confirmed publish": milliseconds(confirmed),
        "Under 1 s": verdict(confirmed < 1),
        "Peak resident": megabytes(peak_resident_memory(broker)),
    }


def _drain(broker: Broker, shape: Shape, messages: int) -> dict[str, str]:
    disk_speed = cold_read_speed(broker.data)
    evict(broker.data)
    cost = watch(broker, lambda: shape.drain(broker, messages))
    return {
        "Rate": f"{messages / cost.seconds:,.0f} msg/s",
        "Bodies": f"{megabytes(messages * BODY_BYTES / cost.seconds)}/s",
        "Read": megabytes(cost.read_bytes),
        "Read at": f"{megabytes(cost.read_bytes / cost.seconds)}/s",
        "Disk, sequential": f"{megabytes(disk_speed)}/s",
        **_peaks(cost),
    }


def _peaks(cost: Cost) -> dict[str, str]:
    return _memory(cost.peak_anonymous_bytes, cost.peak_resident_bytes, 64 * MB)


def _memory(anonymous: int, resident: int, target: int) -> dict[str, str]:
    return {
        "Peak resident": megabytes(resident),
        "Peak anonymous": megabytes(anonymous),
        f"Under {target // MB} MB": verdict(anonymous < target),
    }
