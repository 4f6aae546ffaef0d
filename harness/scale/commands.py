"""What an operator does to a deep queue, through the HTTP API and the command line."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from harness.brokers import Broker, Plaitmq
from harness.network import HOST
from harness.process import HarnessError
from harness.scale.broker import fresh_broker
from harness.scale.report import Row, megabytes, milliseconds
from harness.scale.shapes import Queues
from harness.scale.watch import watch

QUEUE = Queues().names[0]
NEEDLE = "the very last one"
REPEATS = 5


def operations(messages: int) -> Iterator[Row]:
    with fresh_broker() as broker:
        Queues().fill(broker, messages)
        output = broker.data.parent / "output.jsonl"
        _command(broker, output, "publish", QUEUE, NEEDLE)

        def bulk(label: str, *arguments: str, lines: int = 1, to: Path = output) -> Row:
            cost = watch(broker, lambda: _command(broker, to, *arguments))
            with to.open("rb") as printed:
                if (count := sum(1 for _ in printed)) != lines:
                    raise HarnessError(f"{arguments[0]} printed {count} lines, and not {lines}")
            cells = {
                "Time": f"{cost.seconds:.2f} s",
                "Rate": f"{messages / cost.seconds:,.0f} msg/s",
                "Peak anonymous": megabytes(cost.peak_anonymous_bytes),
            }
            return Row("Commands", label, cells)

        yield _request(broker, "The overview", "overview")
        yield _request(broker, "The list of queues", "queues")
        yield _request(broker, "Why", "why", name=QUEUE)
        yield _request(broker, "The first page", "messages", name=QUEUE)
        deep = _cursor_near_the_end(broker)
        yield _request(broker, "A page near the end", "messages", name=QUEUE, cursor=deep)

        yield bulk("Search bodies, to the end", "messages", QUEUE, "--text", NEEDLE)
        yield bulk("Search by selector", "messages", QUEUE, "--selector", "a = 1", lines=0)
        yield bulk("List all as JSON", "messages", QUEUE, lines=messages + 1)
        export = output.with_name("export.jsonl")
        yield bulk("Export", "export-messages", QUEUE, lines=messages + 1, to=export)
        yield bulk("Dead-letter all", "dead-letter", QUEUE, "--all")
        yield _request(broker, "The dead-letter inbox", "dead-letters")
        yield bulk("Retry all", "dlq", "retry", "--all")
        yield bulk("Purge", "purge", QUEUE)
        yield bulk("Undo the purge", "undo", str(json.loads(output.read_text())["id"]))
        yield bulk("Import", "import-messages", QUEUE, str(export))
        if (count := Queues().count(broker)) != 2 * (messages + 1):
            raise HarnessError(f"{count} messages are left, of twice {messages + 1}")


def _url(broker: Broker) -> str:
    return f"http://{HOST}:{broker.ports.http}"


def _get(broker: Broker, path: str, **query: str) -> Any:
    url = f"{_url(broker)}/api/v1/{path}?{urlencode(query)}"
    with build_opener(ProxyHandler({})).open(url) as answer:
        return json.load(answer)


def _request(broker: Broker, label: str, path: str, **query: str) -> Row:
    times = []
    for _ in range(REPEATS):
        start = time.monotonic()
        _get(broker, path, **query)
        times.append(time.monotonic() - start)
    cells = {"Median": milliseconds(statistics.median(times)), "Worst": milliseconds(max(times))}
    return Row("Requests", label, cells)


def _cursor_near_the_end(broker: Broker) -> str:
    """Where the last request of a search begins."""
    cursor: str = _get(broker, "messages", name=QUEUE)["next"]
    while later := _get(broker, "messages", name=QUEUE, text=NEEDLE, cursor=cursor)["next"]:
        cursor = later
    return cursor


def _command(broker: Broker, output: Path, *arguments: str) -> None:
    command = [str(Plaitmq.install()), *arguments, "--url", _url(broker), "--json", "--yes"]
    with output.open("wb") as file:
        subprocess.run(command, stdout=file, check=True)
