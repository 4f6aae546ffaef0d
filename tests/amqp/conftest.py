import pytest

from tests.support.amqp import connect


@pytest.fixture
def connection(broker):
    with connect(broker) as connection:
        yield connection


@pytest.fixture
def channel(connection):
    """A channel whose publishes return only once they are confirmed."""
    channel = connection.channel()
    channel.confirm_delivery()
    return channel


@pytest.fixture
def queue(channel, name):
    channel.queue_declare(name)
    return name
