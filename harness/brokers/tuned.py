"""The Java peers as the comparison runs them, set up for speed."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from harness import java
from harness.brokers.base import Broker
from harness.brokers.rocketmq import RocketMq
from harness.network import HOST

_JVM_OPTIONS = [
    "-Xms2g",
    "-Xmx2g",
    "-XX:+UseParallelGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


class _OpenWirePeer(Broker):
    """A broker embedded in the program `main`, beside this file."""

    class_path: ClassVar[str]
    main: ClassVar[str]

    @classmethod
    def install(cls) -> str:
        return java.build(cls.class_path, [Path(__file__).with_name(f"{cls.main}.java")])

    def start(self) -> None:
        arguments = [self.main, f"tcp://{HOST}:{self.ports.openwire}", str(self.data)]
        command = java.command(self.install(), self.directory, *_JVM_OPTIONS, *arguments)
        self._spawn(self.class_path, command).wait_for_lines("ready", timeout=120)


class ActiveMq6(_OpenWirePeer):
    class_path = "activemq-6-broker"
    main = "ActiveMq6Peer"


class Artemis(_OpenWirePeer):
    class_path = "artemis-broker"
    main = "ArtemisPeer"


class RocketMqSyncFlush(RocketMq):
    """Makes senders wait when it is busy, where by default it refuses them."""

    flush: ClassVar[str] = "SYNC_FLUSH"

    def _write_settings(self, name: str, settings: Mapping[str, object]) -> Path:
        if "flushDiskType" in settings:
            settings = {
                **settings,
                "flushDiskType": self.flush,
                "brokerFastFailureEnable": "false",
                "osPageCacheBusyTimeOutMills": 20_000,
                "syncFlushTimeout": 20_000,
            }
        return super()._write_settings(name, settings)


class RocketMqAsyncFlush(RocketMqSyncFlush):
    """Answers before it syncs, which is RocketMQ's default."""

    flush = "ASYNC_FLUSH"
