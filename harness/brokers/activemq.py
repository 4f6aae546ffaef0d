"""ActiveMQ Classic, from Maven Central."""

from pathlib import Path

from harness import java
from harness.brokers.base import Broker
from harness.network import HOST


class ActiveMq(Broker):
    """An embedded broker with stock settings, the scheduler on, and policies for a few names."""

    @classmethod
    def install(cls) -> str:
        return java.build("activemq-broker", [Path(__file__).with_name("ActiveMqPeer.java")])

    def start(self) -> None:
        arguments = [
            "-Xmx2g",
            "ActiveMqPeer",
            f"tcp://{HOST}:{self.ports.openwire}",
            str(self.data),
        ]
        process = self._spawn("activemq", java.command(self.install(), self.directory, *arguments))
        process.wait_for_lines("ready", timeout=120)
