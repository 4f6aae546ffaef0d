from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.operator.remote import JmsClient, Jvm, RocketConsumer, RocketProducer
from tests.support.amqp import confirming, connect
from tests.support.api import Api, Cli


def pytest_itemcollected(item):
    if item.path.parent == Path(__file__).parent:
        item.add_marker(pytest.mark.plaitmq_only("the API and the command line are our own"))


@pytest.fixture
def api(broker):
    return Api(broker)


@pytest.fixture
def cli(broker):
    return Cli(broker)


@pytest.fixture
def opened(broker):
    """Closes the test's clients while the broker still runs."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def amqp(broker, opened):
    """Opens connections, and gives a channel of each. A name shows wherever the broker names it."""

    def open_channel(name="tester", prefetch=0, confirm=True):
        properties = {"connection_name": name}
        connection = opened.enter_context(connect(broker, client_properties=properties))
        channel = confirming(connection) if confirm else connection.channel()
        channel.basic_qos(prefetch_count=prefetch)
        return channel

    return open_channel


@pytest.fixture
def channel(amqp):
    return amqp()


@pytest.fixture(scope="session")
def jvm(tmp_path_factory):
    with closing(Jvm(tmp_path_factory.mktemp("jvm"))) as jvm:
        yield jvm


@pytest.fixture
def java(jvm, broker, opened):
    def opener(kind):
        return lambda *args, **options: opened.enter_context(
            closing(kind(jvm, broker, *args, **options))
        )

    return opener


@pytest.fixture
def jms(java):
    return java(JmsClient)


@pytest.fixture
def rocket_consumer(java):
    return java(RocketConsumer)


@pytest.fixture
def rocket(java):
    return java(RocketProducer)()


@pytest.fixture
def restart(broker):
    """Kills the broker and starts it again."""

    def crash():
        assert "panicked" not in broker.log()
        broker.kill()
        broker.start()

    return crash
