"""What every broker under the harness can do."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness.network import Ports, claim_port_offset
from harness.process import Command, Process


class Broker(ABC):
    """A broker on loopback, on ports of its own, with its data and logs under `directory`.

    A `with` block starts it and finally kills it. Inside, `start` after `stop` or `kill`
    brings it back on the same ports and data.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory.resolve()
        self.data = self.directory / "data"
        self.port_offset, self._claim = claim_port_offset()
        self.ports = Ports.offset_by(self.port_offset)
        self._processes: list[Process] = []

    @classmethod
    @abstractmethod
    def install(cls) -> str:
        """Fetches the broker if needed, and returns the path or class path that runs it."""

    @abstractmethod
    def start(self) -> None:
        """Returns once the broker accepts clients."""

    @property
    def process(self) -> Process:
        """The process that holds the messages, which is the last one started."""
        return self._processes[-1]

    @property
    def pid(self) -> int:
        return self.process.pid

    def stop(self, sig: signal.Signals = signal.SIGTERM) -> int:
        """Stops the broker cleanly and returns its exit status."""
        status = self.process.stop(sig)
        self.kill()
        return status

    def kill(self) -> None:
        """Ends the broker with SIGKILL."""
        for process in reversed(self._processes):
            process.kill()

    def log(self) -> str:
        """What the broker has written to standard error since its last start."""
        return self.process.stderr()

    def anonymous_memory(self) -> int:
        """Resident bytes that no file backs."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) * 1024

    def close(self) -> None:
        """Kills the broker and gives up its ports."""
        self.kill()
        self._claim.close()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _spawn(self, name: str, command: Command, env: Mapping[str, str] | None = None) -> Process:
        process = Process(f"{name}-{len(self._processes)}", command, self.directory, env)
        self._processes.append(process)
        return process

    def _write_settings(self, name: str, settings: Mapping[str, object]) -> Path:
        path = self.directory / name
        path.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        return path
