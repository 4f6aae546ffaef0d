"""Measures the release build under backlogs of 256 B messages, and prints Markdown tables.

Every case has a broker to itself, on a fresh data directory under target/.
"""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial

from harness.process import HarnessError
from harness.scale import backlog, commands, crowds, grouped, latency, space
from harness.scale.report import Row, print_tables
from harness.scale.shapes import Queues, Stream

CASES: dict[str, Callable[[int], Iterator[Row]]] = {
    "idle": backlog.idle,
    "queue": partial(backlog.life, "One queue", Queues()),
    "priorities": partial(backlog.life, "10 priorities", Queues(priorities=10)),
    "many-queues": partial(backlog.life, "1,000 queues", Queues(queues=1000)),
    "transient": partial(backlog.life, "Transient", Queues(is_durable=False)),
    "stream": partial(backlog.life, "Stream", Stream()),
    "interleaved": backlog.interleaved,
    "groups": grouped.groups,
    "latency": latency.latency,
    "fanout": space.fanout,
    "reclaim": space.reclaim,
    "operator": commands.operations,
    "connections": crowds.connections,
    "queue-count": crowds.queues,
}


def parse_arguments() -> argparse.Namespace:
    names = ", ".join(CASES)
    parser = argparse.ArgumentParser(prog="scripts/scale", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{names} (default: all)")
    parser.add_argument(
        "--messages",
        type=int,
        default=2_000_000,
        metavar="N",
        help="in a backlog (default: 2000000); "
        "fanout, reclaim, connections and queue-count have fixed sizes",
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case is named {unknown[0]}: choose from {names}")
    if arguments.messages < 1000:
        parser.error("--messages must be at least 1000")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    # Unwinding is what stops the broker, which runs in a process group of its own.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows: list[Row] = []
    failed = []
    try:
        for name in arguments.cases or CASES:
            print(f"measuring {name}", file=sys.stderr)
            try:
                rows.extend(CASES[name](arguments.messages))
            except HarnessError as error:
                print(f"error: {error}", file=sys.stderr)
                failed.append(name)
    except KeyboardInterrupt:
        sys.exit("interrupted")
    finally:
        print_tables(rows)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
