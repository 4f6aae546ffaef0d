"""The Java clients of this directory, worked from Python. All share one JVM; see Remote.java."""

import json
import subprocess
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness.clients import client_command
from harness.network import HOST
from tests.support.api import eventually

SOURCES = sorted(Path(__file__).parent.glob("*.java"))


class JavaError(Exception):
    """What a client threw."""


class Jvm:
    def __init__(self, directory):
        # Clients would look for their share of the queues only every 20 s.
        rebalancing = "-Drocketmq.client.rebalance.waitInterval=500"
        command = client_command("crossing-new", SOURCES, directory, rebalancing, "Remote")
        self._child = subprocess.Popen(
            command, cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def call(self, client_id, method, /, **options):
        request = {"id": client_id, "method": method, "options": options}
        print(json.dumps(request), file=self._child.stdin, flush=True)
        answer = json.loads(self._child.stdout.readline())
        if "error" in answer:
            raise JavaError(answer["error"])
        return answer.get("result")

    def close(self):
        self._child.kill()
        self._child.communicate()


class Client:
    """Has the public methods of the Java class of the same name."""

    def __init__(self, jvm, **options):
        self.call = partial(jvm.call, uuid.uuid4().hex)
        self.call(type(self).__name__, **options)

    def __getattr__(self, method):
        return partial(self.call, method)

    def close(self):
        # The test may have killed the broker.
        with suppress(JavaError):
            self.call("close")


class JmsClient(Client):
    def __init__(self, jvm, broker, mode="acknowledging", prefetch=1, redeliveries=0, **options):
        options = {
            "prefetchPolicy.all": prefetch,
            "redeliveryPolicy.maximumRedeliveries": redeliveries,
            "redeliveryPolicy.initialRedeliveryDelay": 0,
            "redeliveryPolicy.redeliveryDelay": 0,
            "watchTopicAdvisories": "false",
            **options,
        }
        query = "&".join(f"jms.{key}={value}" for key, value in options.items())
        super().__init__(jvm, url=f"tcp://{HOST}:{broker.ports.openwire}?{query}", mode=mode)

    def send(self, name, *bodies, ttl_ms=0, **properties):
        """A dict goes as a map, and a list as a serialised object."""
        for body in bodies:
            self.call("send", name=name, body=body, ttl_ms=ttl_ms, properties=properties)

    def consume(self, name, selector=None):
        self.call("consume", name=name, selector=selector)
        return self

    def fail(self, times=1):
        """Receives and rolls back, and gives the bodies."""
        bodies = []
        for _ in range(times):
            bodies.append(self.receive().get("body"))
            self.rollback()
        return bodies


class RocketProducer(Client):
    def __init__(self, jvm, broker):
        super().__init__(jvm, address=f"{HOST}:{broker.ports.name_server}")

    def send(self, topic, *bodies, **options):
        for body in bodies:
            assert self.call("send", topic=topic, body=body, **options) == "SEND_OK"


class RocketConsumer(Client):
    def __init__(self, jvm, broker, topic, group="workers", tags="*", **options):
        self.instance, self._group = uuid.uuid4().hex, group
        options |= {"topic": topic, "group": group, "tags": tags, "instance": self.instance}
        super().__init__(jvm, address=f"{HOST}:{broker.ports.name_server}", **options)

    def expect(self, *bodies):
        """Waits until it has consumed just these, in any order."""
        eventually(lambda: sorted(self.consumed()), sorted(bodies))

    def finish(self, api):
        """Closes it once its group has no lag. Closed sooner, it might repeat its last message."""

        def lag():
            self.commit()
            return api.get("group", name=self._group)["lag"]

        eventually(lag, 0)
        self.close()
