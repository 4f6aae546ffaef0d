import random
from datetime import UTC, datetime
from decimal import Decimal

import pika
import pytest
from pika import frame, spec

from tests.support.amqp import AmqpWire, Consumer, after_crash, channel_error, declare, drain, send

MIB = 1 << 20
KEYS = ["", "a", "a.", "a.b", "a.b.c", "a..c", "b", "a*"]


@pytest.mark.parametrize(
    ("kind", "bindings", "matched"),
    [
        ("direct", ["a", "a", "a.*", "b"], ["a", "b"]),
        ("fanout", ["x", "y"], KEYS),
        ("topic", ["#"], KEYS),
        ("topic", [""], [""]),
        ("topic", ["*"], ["a", "b", "a*"]),
        ("topic", ["a*"], ["a*"]),
        ("topic", ["a.*"], ["a.", "a.b"]),
        ("topic", ["a.*.c"], ["a.b.c", "a..c"]),
        ("topic", ["#.b.#"], ["a.b", "a.b.c", "b"]),
        ("topic", ["a.#", "a.*", "a.b"], ["a", "a.", "a.b", "a.b.c", "a..c"]),
    ],
    ids=str,
)
def test_queue_gets_one_copy_of_what_its_bindings_match(channel, queue, kind, bindings, matched):
    channel.exchange_declare(queue, kind)
    for binding in bindings:
        channel.queue_bind(queue, queue, binding)
    for key in KEYS:
        channel.basic_publish(queue, key, key)
    assert drain(channel, queue) == matched


def test_every_bound_queue_gets_a_copy_until_unbound(channel, name):
    channel.exchange_declare(name, "fanout")
    stays, leaves = f"{name}-stays", f"{name}-leaves"
    for queue in stays, leaves:
        channel.queue_declare(queue)
        channel.queue_bind(queue, name, "")
    channel.basic_publish(name, "", "both")
    channel.queue_unbind(leaves, name, "")
    channel.basic_publish(name, "", "one")
    assert drain(channel, stays) == ["both", "one"]
    assert drain(channel, leaves) == ["both"]


def test_deleting_an_exchange_removes_its_bindings(channel, queue):
    channel.exchange_declare(queue)
    channel.queue_bind(queue, queue, "key")
    channel.exchange_delete(queue)
    channel.exchange_declare(queue)
    channel.basic_publish(queue, "key", "a")
    assert drain(channel, queue) == []


def test_unroutable_mandatory_message_is_returned_before_its_confirm(channel, name):
    properties = pika.BasicProperties(message_id="m1")
    with pytest.raises(pika.exceptions.UnroutableError) as caught:
        channel.basic_publish("amq.direct", name, b"body", properties, mandatory=True)
    [returned] = caught.value.messages
    assert (returned.method.reply_code, returned.method.reply_text) == (312, "NO_ROUTE")
    assert (returned.method.exchange, returned.method.routing_key) == ("amq.direct", name)
    assert (returned.properties.message_id, returned.body) == ("m1", b"body")


def test_each_pipelined_publish_is_confirmed_once(broker, channel, name):
    channel.queue_declare(name, durable=True)
    unconfirmed = set(range(1, 301))
    with AmqpWire(broker).open() as wire:
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        for tag in sorted(unconfirmed):
            wire.send(spec.Basic.Publish(routing_key=name if tag % 3 else "unroutable"))
            wire.write(
                frame.Header(1, 0, spec.BasicProperties(delivery_mode=1 + tag % 2)).marshal()
            )
        while unconfirmed:
            ack = wire.expect(spec.Basic.Ack)
            unconfirmed.remove(ack.delivery_tag)
            if ack.multiple:
                unconfirmed -= set(range(ack.delivery_tag))


def test_persistent_and_transient_messages_keep_their_order(connection, channel, name):
    channel.queue_declare(name, durable=True)
    with connection.channel() as unconfirmed:
        for number in range(200):
            properties = pika.BasicProperties(delivery_mode=1 + number % 2)
            unconfirmed.basic_publish("", name, str(number), properties)
        assert Consumer(channel, name).wait_for(200) == [str(number) for number in range(200)]


@pytest.mark.parametrize("delivery_mode", [1, 2])
@pytest.mark.parametrize("size", [0, 1, 131064, 131065, 16 * MIB])
def test_body_arrives_whole(channel, name, size, delivery_mode):
    channel.queue_declare(name, durable=True)
    body = random.randbytes(size)
    channel.basic_publish("", name, body, pika.BasicProperties(delivery_mode=delivery_mode))
    assert channel.basic_get(name, auto_ack=True)[2] == body


@pytest.mark.plaitmq_only("RabbitMQ 4 refuses bodies over 16 MiB unless configured")
def test_largest_body_survives_a_crash(broker, channel, name):
    body = random.randbytes(128 * MIB)
    channel.basic_publish("", declare(channel, name), body, pika.BasicProperties(delivery_mode=2))
    with after_crash(broker, max_inbound_message_body_size=len(body)) as channel:
        is_whole = channel.basic_get(name, auto_ack=True)[2] == body
    assert is_whole


@pytest.mark.plaitmq_only("RabbitMQ 4 refuses bodies over 16 MiB unless configured")
def test_body_over_the_limit_is_refused(channel, queue):
    text = f"message size {128 * MIB + 1} is larger than configured max size {128 * MIB}"
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        channel.basic_publish("", queue, bytes(128 * MIB + 1))


@pytest.mark.parametrize(
    ("properties", "text"),
    [
        ({"expiration": "soon"}, "invalid expiration 'soon'"),
        ({"expiration": "-1"}, "invalid expiration '-1'"),
        ({"expiration": "1.5"}, "invalid expiration '1.5'"),
        ({"expiration": ""}, "invalid expiration ''"),
        ({"user_id": "eve"}, "user_id property set to 'eve' but authenticated user was 'guest'"),
        ({"headers": {"CC": "key"}}, "invalid message"),
        ({"headers": {"BCC": "key"}}, "invalid message"),
    ],
    ids=str,
)
def test_invalid_property_closes_the_channel(channel, queue, properties, text):
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        send(channel, "", queue, **properties)


def test_properties_and_origin_arrive_unchanged(channel, queue):
    headers = {
        "text": "消息",
        "bytes": b"\xff\x00",
        "numbers": [1, -(2**40), Decimal("1.25")],
        "nested": {"yes": True, "nothing": None},
        "time": datetime(2020, 1, 2, tzinfo=UTC),
    }
    sent = pika.BasicProperties(
        content_type="text/plain",
        content_encoding="utf-8",
        headers=headers,
        delivery_mode=2,
        priority=200,
        correlation_id="c",
        reply_to="r",
        message_id="m",
        timestamp=1_600_000_000,
        type="t",
        user_id="guest",
        app_id="a",
    )
    channel.queue_bind(queue, "amq.topic", f"{queue}.*")
    channel.basic_publish("amq.topic", f"{queue}.key", b"", sent)
    method, received, _ = channel.basic_get(queue)
    assert (method.exchange, method.routing_key) == ("amq.topic", f"{queue}.key")
    assert vars(received) == vars(sent)
