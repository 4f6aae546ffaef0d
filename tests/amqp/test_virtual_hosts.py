import pytest

from harness.brokers import RabbitMq
from tests.support.amqp import (
    after_crash,
    bound,
    channel_error,
    confirming,
    connect,
    declare,
    drain,
    dying_into,
    exists,
    get,
    publish,
    ready,
    reject_next,
    send,
)

HOST_NAME = "shop/eu"


@pytest.fixture
def flags():
    return ["--virtual-host", "unused", "--virtual-host", HOST_NAME]


@pytest.fixture
def elsewhere(broker):
    """A channel in another virtual host."""
    if isinstance(broker, RabbitMq):
        broker.add_virtual_host(HOST_NAME)
    with connect(broker, virtual_host=HOST_NAME) as connection:
        yield confirming(connection)


def test_definitions_are_unknown_in_another_host(channel, elsewhere, queue):
    channel.exchange_declare(queue)
    assert not exists(elsewhere.connection, "exchange", queue)
    with channel_error(404, f"NOT_FOUND - no queue '{queue}' in vhost '{HOST_NAME}'"):
        ready(elsewhere, queue)


def test_dead_letters_stay_in_their_host(channel, elsewhere, name, dead):
    declare(elsewhere, dead)
    publish(elsewhere, declare(elsewhere, name, **dying_into(dead)), "a")
    reject_next(elsewhere, name)
    assert get(elsewhere, dead).body == "a"
    assert ready(channel, dead) == 0


def test_same_names_hold_different_messages_across_a_crash(broker, channel, elsewhere, name):
    for each, body in (channel, "default"), (elsewhere, "other"):
        bound(each, name, "amq.direct", name)
        send(each, "amq.direct", name, body, delivery_mode=2)
    with after_crash(broker, virtual_host=HOST_NAME) as elsewhere, connect(broker) as default:
        send(elsewhere, "amq.direct", name, "again")
        assert drain(elsewhere, name) == ["other", "again"]
        assert drain(default.channel(), name) == ["default"]
