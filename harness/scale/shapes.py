"""The kinds of backlog, and how each is filled, counted and drained."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from harness.brokers import Broker, Plaitmq
from harness.network import HOST
from harness.process import run
from harness.scale.amqp import Amqp
from harness.scale.rocketmq import Topic

BODY_BYTES = 256


class Shape(Protocol):
    @property
    def is_durable(self) -> bool: ...

    def fill(self, broker: Broker, count: int) -> None: ...

    def drain(self, broker: Broker, count: int) -> None: ...

    def count(self, broker: Broker) -> int: ...

    def gauge(self, broker: Broker) -> AbstractContextManager[Callable[[], int]]:
        """Gives an estimate of `count` that is cheap enough to ask for during a fill."""

    def peek(self, broker: Broker) -> None:
        """Has one message delivered, and leaves it in the backlog."""


@dataclass(frozen=True)
class Queues:
    """AMQP queues, filled in turn by `plaitmq bench`, which checks for loss and order."""

    name: str = "backlog"
    queues: int = 1
    priorities: int = 1
    is_durable: bool = True
    body_bytes: int = BODY_BYTES

    @property
    def names(self) -> list[str]:
        return [f"{self.name}-{index}" for index in range(self.queues)]

    def fill(self, broker: Broker, count: int) -> None:
        self._bench(broker, f"--publish-only={count}")

    def drain(self, broker: Broker, count: int) -> None:
        self._bench(broker, f"--consume-only={count}")

    def count(self, broker: Broker) -> int:
        with Amqp(broker) as amqp:
            return amqp.count(self.names)

    @contextmanager
    def gauge(self, broker: Broker) -> Iterator[Callable[[], int]]:
        # Only the load generator knows how to declare them, and only empty queues take a fill.
        self.fill(broker, 1)
        self.drain(broker, 1)
        last = self.names[-1:]
        with Amqp(broker) as amqp:
            yield lambda: amqp.count(last) * self.queues

    def peek(self, broker: Broker) -> None:
        with Amqp(broker) as amqp:
            amqp.peek(self.names[0])

    def _bench(self, broker: Broker, mode: str) -> None:
        options = [
            f"--url=amqp://guest:guest@{HOST}:{broker.ports.amqp}/%2f",
            f"--queue-name={self.name}",
            f"--queues={self.queues}",
            f"--priorities={self.priorities}",
            f"--size={self.body_bytes}",
            *(["--durable"] if self.is_durable else []),
        ]
        run([Plaitmq.install(), "bench", mode, *options])


class Stream:
    """A RocketMQ topic."""

    name = "backlog"
    is_durable = True

    def fill(self, broker: Broker, count: int) -> None:
        with Topic(broker, self.name) as topic:
            topic.send(count, bytes(BODY_BYTES))

    def drain(self, broker: Broker, count: int) -> None:
        with Topic(broker, self.name) as topic:
            topic.pull(topic.ends())

    def count(self, broker: Broker) -> int:
        with Topic(broker, self.name) as topic:
            return sum(topic.ends())

    @contextmanager
    def gauge(self, broker: Broker) -> Iterator[Callable[[], int]]:
        with Topic(broker, self.name) as topic:
            yield lambda: sum(topic.ends())

    def peek(self, broker: Broker) -> None:
        with Topic(broker, self.name) as topic:
            topic.pull([1])
