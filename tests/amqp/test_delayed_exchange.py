import time

import pytest

from tests.support.amqp import (
    HOUR_MS,
    after_crash,
    bound,
    channel_error,
    drain,
    get,
    send,
    wait_for_ready,
    x_arguments,
)

pytestmark = pytest.mark.plaitmq_only("RabbitMQ needs a separate plugin for x-delayed-message")


def declare_delayed(channel, name, kind="direct"):
    arguments = x_arguments(delayed_type=kind)
    channel.exchange_declare(name, "x-delayed-message", durable=True, arguments=arguments)


@pytest.fixture
def delayed(channel, name):
    """The name of a delayed exchange and of a queue that it routes the empty key to."""
    declare_delayed(channel, name)
    return bound(channel, name, name)


def delay(channel, exchange, body, delay_ms, **properties):
    send(channel, exchange, "", body, headers={"x-delay": delay_ms}, **properties)


def test_messages_arrive_in_order_of_due_time_and_never_early(channel, delayed):
    start = time.monotonic()
    for delay_ms in HOUR_MS, 2**33, 1500, 300:
        delay(channel, delayed, delay_ms, delay_ms)
    for delay_ms in 300, 1500:
        message = get(channel, delayed)
        assert (message.body, message.method.exchange) == (str(delay_ms), delayed)
        assert time.monotonic() - start > delay_ms / 1000 - 0.01
    assert drain(channel, delayed) == []


@pytest.mark.parametrize("headers", [None, {"x-delay": 0}, {"x-delay": -5000}], ids=str)
def test_message_without_a_delay_is_routed_at_once(channel, delayed, headers):
    send(channel, delayed, "", "a", headers=headers)
    assert drain(channel, delayed) == ["a"]


@pytest.mark.parametrize(
    ("kind", "key", "arguments", "matched"),
    [
        ("direct", "a.b", None, ["a.b"]),
        ("topic", "a.*", None, ["a.c", "a.b"]),
        ("fanout", "", None, ["z", "a.c", "a.b"]),
        ("headers", "", {"key": "a.b"}, ["a.b"]),
    ],
    ids=str,
)
def test_routing_is_that_of_the_delayed_type(channel, name, kind, key, arguments, matched):
    declare_delayed(channel, name, kind)
    bound(channel, name, name, key, arguments)
    for each in "z", "a.c", "a.b":
        send(channel, name, each, each, headers={"x-delay": 50, "key": each})
    wait_for_ready(channel, name, len(matched))
    assert drain(channel, name) == matched


def test_message_is_routed_when_it_is_released(channel, name):
    declare_delayed(channel, name)
    delay(channel, name, "a", 2000)
    assert get(channel, bound(channel, name, name)).body == "a"


def test_delay_survives_a_crash(broker, channel, delayed):
    delay(channel, delayed, "later", HOUR_MS, delivery_mode=2)
    delay(channel, delayed, "soon", 1000, delivery_mode=2)
    with after_crash(broker) as channel:
        assert get(channel, delayed).body == "soon"
        assert drain(channel, delayed) == []


@pytest.mark.parametrize("kind", [None, "odd", "x-delayed-message"])
def test_delayed_type_must_name_a_plain_exchange_type(channel, name, kind):
    arguments = kind and x_arguments(delayed_type=kind)
    with channel_error(406, "x-delayed-type"):
        channel.exchange_declare(name, "x-delayed-message", arguments=arguments)
