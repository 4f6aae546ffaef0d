"""Runs the AMQP workloads on plaitmq and on RabbitMQ, and prints a Markdown table.

Every run has a broker to itself, on a fresh data directory. The brokers take turns, so that
noise on the machine falls on both.
"""

import argparse
import bisect
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from harness.brokers import Broker, Plaitmq, RabbitMq
from harness.network import HOST
from harness.paths import ROOT, TARGET
from harness.process import HarnessError, Process, require
from harness.workloads import WORKLOADS, Workload

_SAMPLE_INTERVAL_SECONDS = 0.1
# Beyond its duration, a run needs time to set up, warm up and drain.
_RUN_ALLOWANCE_SECONDS = 180


@dataclass(frozen=True)
class Result:
    messages_per_second: float
    p99_ms: float
    cpu_per_message_us: float

    @staticmethod
    def mean(results: Sequence["Result"]) -> "Result":
        return Result(
            fmean(result.messages_per_second for result in results),
            fmean(result.p99_ms for result in results),
            fmean(result.cpu_per_message_us for result in results),
        )


class CpuLog:
    """Samples of a process's CPU time, so that set-up and warm-up can be left out afterwards."""

    def __init__(self, pid: int) -> None:
        self._stat = Path(f"/proc/{pid}/stat")
        self._samples: list[tuple[float, float]] = []

    def sample(self) -> None:
        user_ticks, system_ticks = self._stat.read_text().rpartition(")")[2].split()[11:13]
        cpu_seconds = (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
        self._samples.append((time.time(), cpu_seconds))

    def seconds_used(self, start_unix_seconds: float, seconds: float) -> float:
        return self._at(start_unix_seconds + seconds) - self._at(start_unix_seconds)

    def _at(self, moment: float) -> float:
        after = bisect.bisect(self._samples, (moment, 0.0), lo=1, hi=len(self._samples) - 1)
        (earlier, cpu_earlier), (later, cpu_later) = self._samples[after - 1 : after + 1]
        return cpu_earlier + (cpu_later - cpu_earlier) * (moment - earlier) / (later - earlier)


def measure(broker: Broker, workload: Workload, seconds: float) -> Result:
    """Runs the load generator once against a started broker."""
    url = f"amqp://guest:guest@{HOST}:{broker.ports.amqp}/%2f"
    command = [Plaitmq.install(), "bench", "--json", "--url", url, "--duration", str(seconds)]
    deadline = time.monotonic() + seconds + _RUN_ALLOWANCE_SECONDS
    cpu = CpuLog(broker.pid)
    cpu.sample()
    bench = Process("bench", [*command, *workload.options.split()], broker.directory)
    try:
        while bench.running and time.monotonic() < deadline:
            time.sleep(_SAMPLE_INTERVAL_SECONDS)
            cpu.sample()
    finally:
        bench.kill()
    if not broker.process.running:
        raise broker.process.failure(f"exited during {workload.name}")
    if bench.wait() != 0:
        raise bench.failure(f"{workload.name} failed on {type(broker).__name__}")
    cpu.sample()
    report = json.loads(bench.stdout())
    if report["messages"] == 0:
        raise HarnessError(f"{workload.name} delivered nothing in {seconds} s")
    cpu_seconds = cpu.seconds_used(report["start_unix_seconds"], report["seconds"])
    result = Result(
        report["messages_per_second"],
        report["latency_ms"]["p99"],
        1e6 * cpu_seconds / report["messages"],
    )
    print(
        f"{workload.name} on {type(broker).__name__}:"
        f" {result.messages_per_second:,.0f} {workload.unit}/s,"
        f" p99 {result.p99_ms:.2f} ms, broker CPU {cpu_seconds / seconds:.0%},"
        f" generator CPU {report['generator_cpu_percent']:.0f}%",
        file=sys.stderr,
    )
    return result


def compare(
    workload: Workload, kinds: Sequence[type[Broker]], runs: int, seconds: float
) -> list[Result]:
    """The mean result of each kind of broker."""
    results: dict[type[Broker], list[Result]] = {kind: [] for kind in kinds}
    for _ in range(runs):
        for kind in kinds:
            # Under target/, because the system's temporary directory may be in memory.
            with (
                tempfile.TemporaryDirectory(prefix="compare-", dir=TARGET) as directory,
                kind(Path(directory)) as broker,
            ):
                results[kind].append(measure(broker, workload, seconds))
    return [Result.mean(each) for each in results.values()]


def cells(workload: Workload, result: Result | None) -> list[str]:
    if result is None:
        return ["", ""]
    cpu = f"{result.cpu_per_message_us:.2f} µs"
    if workload.judged_by_latency:
        return [f"{result.p99_ms:.2f} ms", cpu]
    return [f"{result.messages_per_second:,.0f} {workload.unit}/s", cpu]


def row(workload: Workload, ours: Result, peer: Result | None = None) -> list[str]:
    form = "1/{}" if workload.judged_by_latency else "{}x"
    ratio = met = ""
    if peer is not None:
        if workload.judged_by_latency:
            advantage = peer.p99_ms / ours.p99_ms
        else:
            advantage = ours.messages_per_second / peer.messages_per_second
        ratio = form.format(f"{advantage:.1f}")
        met = "yes" if advantage >= workload.target else "no"
    figures = [*cells(workload, ours), *cells(workload, peer)]
    return [workload.description, *figures, ratio, form.format(workload.target), met]


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cpu = "CPU per message"
    heading = ["Workload", "plaitmq", cpu, "RabbitMQ", cpu, "Ratio", "Target", "Met"]
    alignment = ["---"] + ["---:"] * (len(heading) - 1)
    for line in [heading, alignment, *rows]:
        print(f"| {' | '.join(line)} |")


def parse_arguments() -> argparse.Namespace:
    names = [workload.name for workload in WORKLOADS]
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(names)} (default: all)"
    )
    parser.add_argument(
        "--duration", type=float, default=6, metavar="SECONDS", help="of each run (default: 6)"
    )
    parser.add_argument(
        "--runs", type=int, default=2, metavar="N", help="runs to average (default: 2)"
    )
    parser.add_argument("--no-peer", action="store_true", help="run plaitmq only")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in names]:
        parser.error(f"no workload is named {unknown[0]}: choose from {', '.join(names)}")
    if arguments.runs < 1 or arguments.duration <= 0:
        parser.error("--runs and --duration must be more than 0")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # Unwinding is what stops the brokers, which run in process groups of their own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kinds: list[type[Broker]] = [Plaitmq] if arguments.no_peer else [Plaitmq, RabbitMq]
    rows = []
    try:
        cargo = require("cargo", "install Rust from rustup.rs")
        if subprocess.call([cargo, "build", "--release", "--bin", "plaitmq"], cwd=ROOT) != 0:
            raise HarnessError("the build failed")
        for kind in kinds:
            kind.install()
        for workload in WORKLOADS:
            if workload.name in arguments.workloads or not arguments.workloads:
                results = compare(workload, kinds, arguments.runs, arguments.duration)
                rows.append(row(workload, *results))
    except HarnessError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
    finally:
        if rows:
            print_table(rows)


if __name__ == "__main__":
    main()
