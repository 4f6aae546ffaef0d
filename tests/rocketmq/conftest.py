from contextlib import ExitStack

import pytest

from tests.support.rocketmq import Reply, Request, RocketWire


@pytest.fixture
def connect(broker, name):
    """Opens connections to the broker's main port."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(RocketWire(broker.ports.rocketmq, name))


@pytest.fixture
def wire(connect):
    """A connection whose topic exists and holds one message."""
    wire = connect()
    assert wire.send(b"first").code == Reply.SUCCESS
    wire.wait_for_offset(Request.MAX_OFFSET, 1)
    return wire
