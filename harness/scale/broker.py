"""A broker to measure, and timing its start."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from harness.brokers import Broker, Plaitmq
from harness.network import accepts
from harness.paths import TARGET


@contextmanager
def fresh_broker() -> Iterator[Broker]:
    # Under target/, because the system's temporary directory may be in memory.
    with (
        tempfile.TemporaryDirectory(prefix="scale-", dir=TARGET) as directory,
        Plaitmq(Path(directory)) as broker,
    ):
        try:
            yield broker
        except Exception as error:
            raise broker.process.failure(str(error)) from error


@contextmanager
def starting(broker: Broker) -> Iterator[float]:
    """Starts a stopped broker. Once it listens, gives the `time.monotonic` of its launch."""
    with ThreadPoolExecutor() as pool:
        launched = time.monotonic()
        # `start` looks for the ready line too seldom to time it.
        started = pool.submit(broker.start)
        while not accepts(broker.ports.amqp):
            if wait([started], 0.001).done:
                started.result()
        yield launched
        started.result()
