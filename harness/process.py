"""Child processes whose output goes to files, and waiting with a deadline."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Command = Sequence[str | Path]


class HarnessError(Exception):
    """A program is missing, failed, or did not do in time what was awaited."""


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise HarnessError(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value


def require(program: str, advice: str) -> str:
    """Returns the path of `program`, or fails with advice on getting it."""
    path = shutil.which(program)
    if path is None:
        raise HarnessError(f"{program} is not on PATH: {advice}")
    return path


def run(command: Command, timeout: float = 900) -> None:
    """Runs a set-up command, showing its output only if it fails."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False)
    if result.returncode != 0:
        raise HarnessError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")


class Process:
    """A running program that writes to `directory`/`name`.out and .err."""

    def __init__(
        self, name: str, command: Command, directory: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self._out = directory / f"{name}.out"
        self._err = directory / f"{name}.err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self._child = subprocess.Popen(
                command,
                cwd=directory,
                env={**os.environ, **(env or {})},
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def stdout(self) -> str:
        return self._out.read_text(encoding="utf-8", errors="replace")

    def stderr(self) -> str:
        return self._err.read_text(encoding="utf-8", errors="replace")

    def lines(self, prefix: str = "") -> list[str]:
        """The complete lines of standard output that start with `prefix`, less the prefix."""
        complete = self.stdout().split("\n")[:-1]
        return [line.removeprefix(prefix) for line in complete if line.startswith(prefix)]

    def wait_for_lines(self, prefix: str, count: int = 1, timeout: float = 30) -> list[str]:
        """Waits until `lines(prefix)` has `count` entries, failing early if the program exits."""

        def settled() -> bool:
            return not self.running or len(self.lines(prefix)) >= count

        wanted = f"{count} line(s) starting with {prefix!r}"
        try:
            wait_until(settled, wanted, timeout)
        except HarnessError as error:
            raise self.failure(str(error)) from None
        lines = self.lines(prefix)
        if len(lines) < count:
            raise self.failure(f"exited before printing {wanted}")
        return lines

    def close_stdin(self) -> None:
        if self._child.stdin:
            self._child.stdin.close()

    def wait(self, timeout: float = 60) -> int:
        """Waits for the program to exit and returns its status."""
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise self.failure(f"still running after {timeout} s") from None

    def stop(self, sig: signal.Signals = signal.SIGTERM) -> int:
        """Asks the program to exit and returns its status."""
        self._child.send_signal(sig)
        return self.wait()

    def kill(self) -> None:
        """Sends SIGKILL to the program and all that it started."""
        if self.running:
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
        self.close_stdin()

    def failure(self, what: str) -> HarnessError:
        """An error that ends with the last of the program's output."""
        out, err = self.stdout()[-2000:], self.stderr()[-4000:]
        return HarnessError(f"{self.name}: {what}\n--- stdout\n{out}\n--- stderr\n{err}")
