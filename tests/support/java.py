"""Runs the examples and the tests' own Java programs."""

import re
from pathlib import Path

from harness.clients import EXAMPLES, client_command
from harness.network import HOST
from harness.process import Process

TESTS = Path(__file__).parent.parent


def checks_in(protocol):
    """Every public method of the protocol's *Checks.java files, as `Class.method`."""
    return [
        f"{source.stem}.{method}"
        for source in sorted((TESTS / protocol).glob("*Checks.java"))
        for method in re.findall(r"^    public void (\w+)\(", source.read_text("utf-8"), re.M)
    ]


def finish(process):
    """Waits for a program that must succeed, and returns it."""
    if process.wait(timeout=120) != 0:
        raise process.failure("failed")
    return process


class JavaClient:
    """Starts programs on one client library, all pointed at one broker."""

    def __init__(self, broker, protocol, library, name, directory):
        port = getattr(broker.ports, "name_server" if protocol == "rocketmq" else protocol)
        self._address = f"{HOST}:{port}"
        self._sources = [TESTS / "support/Check.java", *sorted((TESTS / protocol).glob("*.java"))]
        self._library = library
        self._name = name
        self._directory = directory
        self._processes = []

    def example(self, example, *arguments):
        """Starts a program from examples/."""
        return self._spawn(example, [EXAMPLES[example]], example, self._address, *arguments)

    def start(self, method, *arguments):
        """Starts `Class.method` from the protocol's test directory; see Check.java."""
        properties = [f"-Daddress={self._address}", f"-Dname={self._name}"]
        return self._spawn(method, self._sources, *properties, "Check", method, *arguments)

    def run(self, method, *arguments):
        return finish(self.start(method, *arguments))

    def close(self):
        for process in self._processes:
            process.kill()

    def _spawn(self, label, sources, *arguments):
        command = client_command(self._library, sources, self._directory, *map(str, arguments))
        self._processes.append(Process(f"{label}-{len(self._processes)}", command, self._directory))
        return self._processes[-1]
