"""Finds the JMS checks, and runs them in JVMs that last from one test to the next."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.brokers import Plaitmq
from harness.clients import client_command
from harness.network import HOST
from tests.support.java import TESTS

HERE = Path(__file__).parent
WITH_POLICIES = ["--config", str(HERE / "policies.toml")]
CHECK = re.compile(r'^(?:    @PlaitmqOnly\("(.*)"\)\n)?    public void (\w+)\(', re.M)


def checks_of(*sources):
    """A parameter `Class.method` for each check, marked as its annotation says."""
    return [
        pytest.param(
            f"{source.stem}.{method}", marks=[pytest.mark.plaitmq_only(reason)] if reason else []
        )
        for source in sources
        for reason, method in CHECK.findall(source.read_text("utf-8"))
    ]


def crash(broker):
    broker.kill()
    broker.start()


def restart(broker):
    broker.stop()
    broker.start()


def count_parked(broker, queue):
    broker.stop()
    command = [Plaitmq.install(), "store", "check", "--data-dir", broker.data]
    report = subprocess.check_output(command, text=True, timeout=60)
    broker.start()
    [parked] = re.findall(rf'queue "{re.escape(queue)}": \d+ messages, (\d+) parked', report)
    return parked


REQUESTS = {"crash": crash, "restart": restart, "parked": count_parked}


class CheckRunner:
    """The other end of CheckRunner.java."""

    def __init__(self, library, directory):
        sources = [TESTS / "support/Check.java", *sorted(HERE.glob("*.java"))]
        if library.startswith("spring"):
            sources += sorted(HERE.glob("spring/*.java"))
        trusted = "-Dorg.apache.activemq.SERIALIZABLE_PACKAGES=java.lang,java.util"
        self._jvm = subprocess.Popen(
            client_command(library, sources, directory, trusted, "CheckRunner"),
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )

    def run(self, check, broker, name, options):
        self._say(f"{check} {HOST}:{broker.ports.openwire} {name} {options}")
        output = []
        for line in self._jvm.stdout:
            match line.split():
                case ["runner:", "passed"]:
                    return
                case ["runner:", request, *arguments]:
                    self._say(REQUESTS[request](broker, *arguments) or "done")
                case _:
                    output.append(line)
        pytest.fail("".join(output), pytrace=False)

    def close(self):
        self._jvm.kill()
        self._jvm.communicate()

    def _say(self, line):
        print(line, file=self._jvm.stdin, flush=True)
