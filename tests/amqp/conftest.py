from contextlib import ExitStack

import pytest

from harness.process import Process
from tests.support.amqp import confirming, connect, declare


@pytest.fixture
def connection(broker):
    with connect(broker) as connection:
        yield connection


@pytest.fixture
def channel(connection):
    return confirming(connection)


@pytest.fixture
def queue(channel, name):
    channel.queue_declare(name)
    return name


@pytest.fixture
def dead(channel, name):
    """A durable queue for dead letters."""
    return declare(channel, f"{name}-dead")


@pytest.fixture
def launch(tmp_path):
    """Starts programs, which end with the test."""
    with ExitStack() as stack:

        def start(label, command, **env):
            process = Process(label, command, tmp_path, env)
            stack.callback(process.kill)
            return process

        yield start
