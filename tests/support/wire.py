"""A plain socket, for what no client library would send or lets us see."""

import socket
from contextlib import suppress

from harness.network import HOST

TIMEOUT = 20


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), timeout=TIMEOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def write(self, data):
        self.socket.sendall(data)

    def read(self, size):
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise EOFError(f"the broker closed the connection after {data[:100]!r}")
            data += more
        return data

    def read_int(self):
        return int.from_bytes(self.read(4))

    def wait_for_close(self):
        """Reads until the broker hangs up, and returns what it sent meanwhile."""
        data = b""
        with suppress(ConnectionResetError):
            while more := self.socket.recv(1 << 16):
                data += more
        return data


def sized(data):
    """`data` after its length in four bytes."""
    return len(data).to_bytes(4) + data
