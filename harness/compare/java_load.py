"""Runs workloads on one broker through the Java program in load/."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from harness import java
from harness.brokers import Broker
from harness.compare.figures import Figures
from harness.compare.java_workloads import Workload
from harness.compare.suite import Settings
from harness.network import HOST
from harness.process import HarnessError, Process

_JVM_OPTIONS = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Drocketmq.log.level=WARN"]
# As in load/Run.java.
_WARM_UP_STEPS_MAX = 15
# A cold backlog has this many messages for each second that other runs take.
_BACKLOG_PER_SECOND = 100_000
# Beyond its duration, a run needs time to set up and drain.
_RUN_ALLOWANCE_SECONDS = 180


@dataclass(frozen=True)
class Result(Figures):
    # Shares of all the machine's cores.
    broker_share: float
    client_share: float
    # Of the CPU time of both. Near 0 once the client, and a Java broker, are warm.
    compiler_share: float


def install() -> str:
    return java.build("load-clients", sorted(Path(__file__).with_name("load").glob("*.java")))


def _evict(directory: Path) -> None:
    """Drops every file under `directory` from the page cache."""
    for path in filter(Path.is_file, directory.rglob("*")):
        with suppress(FileNotFoundError), path.open("rb") as file:
            # Dirty pages would stay.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class JavaLoad:
    """One client process for run after run. It exits on the first failure."""

    def __init__(self, broker: Broker, settings: Settings) -> None:
        self._broker = broker
        self._settings = settings
        self._runs = 0
        pipe = broker.directory / "runs"
        os.mkfifo(pipe)
        command = java.command(install(), broker.directory, *_JVM_OPTIONS, "Load", str(pipe))
        # Opening it for reading too does not wait for the program.
        self._pipe = os.open(pipe, os.O_RDWR)
        self._process = Process("load", command, broker.directory)

    def close(self) -> None:
        self._process.kill()
        os.close(self._pipe)

    def measure(self, workload: Workload) -> Result:
        report = self._catch_up(workload) if workload.cold else self.run(workload, "phase=flow")
        if report["deliveries"] == 0:
            raise HarnessError(f"nothing was delivered in {report['seconds']:.1f} s")
        core_seconds = report["seconds"] * report["cores"]
        return Result(
            report["deliveries"] / report["seconds"],
            report["p99_ms"],
            1e6 * report["broker_cpu_seconds"] / report["deliveries"],
            self._broker.anonymous_memory(),
            report["broker_cpu_seconds"] / core_seconds,
            report["client_cpu_seconds"] / core_seconds,
            report["compiler_share"],
        )

    def _catch_up(self, workload: Workload) -> dict[str, float]:
        count = max(round(_BACKLOG_PER_SECOND * self._settings.seconds), _BACKLOG_PER_SECOND // 2)
        self.run(workload, f"phase=fill count={count}")
        # RocketMQ maps its files, and mapped pages cannot be evicted.
        self._broker.stop()
        _evict(self._broker.data)
        self._broker.start()
        # The data should be cold, but not the broker's code.
        self.run(replace(workload, name=f"{workload.name}-warm-up"), "phase=flow")
        _evict(self._broker.data)
        return self.run(workload, f"phase=drain count={count}")

    def run(self, workload: Workload, phase: str) -> dict[str, float]:
        ports, seconds = self._broker.ports, self._settings.seconds
        warm_up_seconds = self._settings.warm_up_seconds
        line = (
            f"name={workload.name} from={workload.sender} to={workload.receiver} {workload.options}"
            f" {phase} warm-up={warm_up_seconds} seconds={seconds} broker-pid={self._broker.pid}"
            f" host={HOST} amqp-port={ports.amqp} openwire-port={ports.openwire}"
            f" name-server-port={ports.name_server}\n"
        )
        os.write(self._pipe, line.encode())
        self._runs += 1
        timeout = _WARM_UP_STEPS_MAX * warm_up_seconds + seconds + _RUN_ALLOWANCE_SECONDS
        try:
            results = self._process.wait_for_lines("result ", self._runs, timeout)
        except HarnessError:
            if not self._broker.process.running:
                raise self._broker.process.failure("exited") from None
            raise
        report: dict[str, float] = json.loads(results[-1])
        return report
