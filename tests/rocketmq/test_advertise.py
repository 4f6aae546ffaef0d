"""A broker that clients reach through a forwarded port, as in a container."""

import select
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from harness.network import HOST

pytestmark = pytest.mark.plaitmq_only("RocketMQ can advertise only the port that it listens on")


class Forwarder(socketserver.ThreadingTCPServer):
    """Passes connections on to `target_port`, and keeps what comes back."""

    daemon_threads = True

    def __init__(self):
        super().__init__((HOST, 0), socketserver.BaseRequestHandler)
        self.port = self.server_address[1]
        self.target_port = None
        self.answers = []

    def finish_request(self, request, _address):
        with socket.create_connection((HOST, self.target_port)) as target, suppress(OSError):
            while True:
                source = select.select([request, target], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is target:
                    self.answers.append(data)
                (request if source is target else target).sendall(data)


@pytest.fixture
def forwarder():
    with Forwarder() as forwarder:
        threading.Thread(target=forwarder.serve_forever).start()
        yield forwarder
        forwarder.shutdown()


@pytest.fixture
def flags(forwarder):
    return ["--rocketmq-advertise", f"{HOST}:{forwarder.port}"]


def test_routes_and_offset_ids_lead_through_the_advertised_port(broker, client, forwarder):
    forwarder.target_port = broker.ports.rocketmq
    [offset_id] = client.run("Forwarded.sendReceiveAndLookUp", "parcel").lines("offset id ")
    assert bytes.fromhex(offset_id)[:8] == socket.inet_aton(HOST) + forwarder.port.to_bytes(4)
    # Once for the consumer and once for the lookup.
    assert b"".join(forwarder.answers).count(b"parcel") >= 2
