"""Gives each test a broker: plaitmq, or with --peer the broker that owns the test's protocol."""

import shutil
import uuid
from contextlib import ExitStack, closing

import pytest

from harness import java, network
from harness.brokers import ActiveMq, Plaitmq, RabbitMq, RocketMq
from harness.clients import AMQP_APPLICATIONS, CROSSING_LIBRARIES, JMS_APPLICATIONS, LIBRARIES
from tests.support.java import JavaClient

PEERS = {"amqp": RabbitMq, "openwire": ActiveMq, "rocketmq": RocketMq}


def pytest_addoption(parser):
    parser.addoption("--peer", action="store_true", help="test RabbitMQ, ActiveMQ and RocketMQ")


def pytest_configure(config):
    # Downloads happen here, outside any test's time limit and before the network is cut off.
    for libraries in *LIBRARIES.values(), AMQP_APPLICATIONS, JMS_APPLICATIONS, CROSSING_LIBRARIES:
        for library in libraries:
            java.jars(library)
    if config.option.peer:
        for peer in PEERS.values():
            peer.install()
        network.isolate()
        config.option.markexpr = config.option.markexpr or "not plaitmq_only"


@pytest.fixture
def protocol(request):
    """The name of the test's directory. Tests of several protocols parametrize it."""
    return request.path.parent.name


@pytest.fixture
def library(protocol):
    """The Java client library. Tests of several versions parametrize it."""
    return LIBRARIES[protocol][0]


@pytest.fixture
def name():
    """A name for a queue, exchange, topic or group that no other test uses."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def peer_for(tmp_path_factory):
    """Peers take seconds to start, so tests share them."""
    peers = {}
    with ExitStack() as stack:

        def running(protocol):
            if protocol not in peers:
                directory = tmp_path_factory.mktemp(protocol)
                peers[protocol] = stack.enter_context(PEERS[protocol](directory))
            elif not peers[protocol].process.running:
                peers[protocol].kill()
                peers[protocol].start()
            return peers[protocol]

        yield running


@pytest.fixture
def flags():
    """Further flags for `plaitmq serve`. Tests parametrize it."""
    return []


@pytest.fixture
def broker(request, protocol, peer_for, flags, tmp_path):
    if request.config.option.peer:
        yield peer_for(protocol)
        return
    with Plaitmq(tmp_path / "broker", flags) as plaitmq:
        yield plaitmq
        print(plaitmq.log())
        assert "panicked" not in plaitmq.log()
    shutil.rmtree(plaitmq.data)


@pytest.fixture
def client(broker, protocol, library, name, tmp_path):
    with closing(JavaClient(broker, protocol, library, name, tmp_path)) as java_client:
        yield java_client
