"""RocketMQ's name server and broker, from Maven Central."""

import json
import socket
import struct
from collections.abc import Mapping
from pathlib import Path

from harness import java
from harness.brokers.base import Broker
from harness.network import HOST, is_isolated
from harness.process import HarnessError, wait_until

_OPENED = ["java.lang", "java.nio", "sun.nio.ch", "jdk.internal.ref"]


class RocketMq(Broker):
    """One master that syncs before it answers. Call `harness.network.isolate` first.

    `settings` are further lines of the broker's properties file.
    """

    def __init__(self, directory: Path, settings: Mapping[str, object] | None = None) -> None:
        super().__init__(directory)
        self._settings = settings or {}

    @classmethod
    def install(cls) -> str:
        return java.jars("rocketmq-broker")

    def start(self) -> None:
        if not is_isolated():
            raise HarnessError("RocketMQ's replication port binds every interface: isolate first")
        self._serve("namesrv.NamesrvStartup", "The Name Server boot", self.ports.name_server, {})
        settings = {
            "brokerIP1": HOST,
            "brokerIP2": HOST,
            "brokerName": "broker-a",
            "namesrvAddr": f"{HOST}:{self.ports.name_server}",
            "haListenPort": self.ports.rocketmq + 1,
            "storePathRootDir": self.data,
            "flushDiskType": "SYNC_FLUSH",
            "enablePropertyFilter": "true",
            "mappedFileSizeCommitLog": 64 << 20,
            "diskMaxUsedSpaceRatio": 95,
            "traceTopicEnable": "true",
            # By default a send that waits 200 ms on a busy machine fails.
            "waitTimeMillsInSendQueue": 20_000,
            **self._settings,
        }
        self._serve("broker.BrokerStartup", "The broker[", self.ports.rocketmq, settings)
        wait_until(self._is_registered, "the broker to register with its name server", 60)

    def _is_registered(self) -> bool:
        """Asks for the route of the default topic, which only a registered broker provides."""
        header = json.dumps({"code": 105, "extFields": {"topic": "TBW102"}}).encode()
        with socket.create_connection((HOST, self.ports.name_server), timeout=30) as link:
            link.sendall(struct.pack(">II", 4 + len(header), len(header)) + header)
            with link.makefile("rb") as reply:
                return b"brokerDatas" in reply.read(int.from_bytes(reply.read(4)))

    def _serve(self, main: str, ready: str, port: int, settings: Mapping[str, object]) -> None:
        name = main.partition(".")[0]
        listener = {"bindAddress": HOST, "listenPort": port}
        file = self._write_settings(f"{name}.properties", {**listener, **settings})
        options = ["-Xmx1g", *(f"--add-opens=java.base/{each}=ALL-UNNAMED" for each in _OPENED)]
        arguments = [*options, f"org.apache.rocketmq.{main}", "-c", str(file)]
        command = java.command(self.install(), self.directory, *arguments)
        process = self._spawn(name, command, {"ROCKETMQ_HOME": str(self.directory)})
        process.wait_for_lines(ready, timeout=120)
