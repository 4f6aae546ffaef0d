"""A blocking socket to a broker."""

import socket
from contextlib import suppress
from typing import Self

from harness.network import HOST
from harness.process import HarnessError


class Wire:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((HOST, port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Wakes a thread that is reading, which would hold up the close.
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._input.close()
        self._socket.close()

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def _read(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise HarnessError("the broker closed the connection")
        return data


def sized(data: bytes, width: int = 4) -> bytes:
    """`data` after its length in `width` bytes."""
    return len(data).to_bytes(width) + data
