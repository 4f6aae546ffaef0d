import re

import pika
import pytest
from pika import frame, spec

from tests.support.amqp import AmqpWire, connect, connection_error, publish
from tests.support.wire import sized


def test_server_offers_what_clients_look_for(broker):
    with AmqpWire(broker).open() as wire:
        properties = wire.start.server_properties
        assert {b"PLAIN", b"AMQPLAIN"} <= set(wire.start.mechanisms.split())
    assert re.match(r"4\.2\.\d+", properties["version"])
    for capability in "publisher_confirms", "basic.nack", "consumer_cancel_notify":
        assert properties["capabilities"][capability]


def test_amqplain_logs_in(broker):
    table = b"\x05LOGINS" + sized(b"guest") + b"\x08PASSWORDS" + sized(b"guest")
    with AmqpWire(broker) as wire:
        wire.open("AMQPLAIN", table)


def test_wrong_password_is_refused(broker):
    wrong = pika.PlainCredentials("guest", "wrong")
    refused = pytest.raises(pika.exceptions.AMQPConnectionError, match=r"403.*ACCESS_REFUSED")
    with refused, connect(broker, credentials=wrong):
        pass


def test_unknown_virtual_host_is_refused(broker):
    text = r"530.*NOT_ALLOWED - vhost other not found"
    refused = pytest.raises(pika.exceptions.AMQPConnectionError, match=text)
    with refused, connect(broker, virtual_host="other"):
        pass


def test_idle_connection_gets_heartbeats_and_lives_while_it_answers(broker):
    with AmqpWire(broker).open(heartbeat=1) as wire:
        for _ in range(8):
            assert isinstance(wire.receive(), frame.Heartbeat)
            wire.write(frame.Heartbeat().marshal())


def test_silent_client_is_dropped(broker):
    def hear_out(wire):
        for _ in range(30):
            wire.receive()

    with AmqpWire(broker).open(heartbeat=1) as wire, pytest.raises((EOFError, ConnectionError)):
        hear_out(wire)


def test_bodies_are_cut_to_the_receivers_frame_size(broker, channel, queue):
    publish(channel, queue, ["x" * 100_000])
    with AmqpWire(broker).open(frame_max=8192) as wire:
        wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetOk)
        remaining = wire.receive().body_size
        assert remaining == 100_000
        while remaining:
            size = len(wire.receive().fragment)
            assert size <= 8192 - 8
            remaining -= size


def test_channel_error_names_the_method_and_frees_the_number(broker, name):
    with AmqpWire(broker).open() as wire:
        close = wire.call(spec.Queue.Declare(queue=name, passive=True), spec.Channel.Close)
        assert (close.reply_code, close.class_id, close.method_id) == (404, 50, 10)
        wire.send(spec.Basic.Qos(prefetch_count=1))  # Discarded, as the channel is closing.
        wire.send(spec.Channel.CloseOk())
        wire.call(spec.Channel.Open(), spec.Channel.OpenOk)


@pytest.mark.parametrize(
    ("method", "number", "code"),
    [
        pytest.param(spec.Channel.Open(), 1, 504, id="channel opened twice"),
        pytest.param(spec.Basic.Qos(), 2, 504, id="channel never opened"),
        pytest.param(spec.Basic.Qos(prefetch_size=1), 1, 540, id="prefetch by size"),
        pytest.param(spec.Basic.Recover(requeue=False), 1, 540, id="recover without requeue"),
    ],
)
def test_misuse_closes_the_connection(broker, method, number, code):
    with AmqpWire(broker).open() as wire:
        wire.send(method, number)
        assert wire.expect(spec.Connection.Close).reply_code == code


def test_consumer_tag_cannot_be_reused(broker, queue):
    consume = spec.Basic.Consume(queue=queue, consumer_tag="mine")
    with AmqpWire(broker).open() as wire:
        wire.call(consume, spec.Basic.ConsumeOk)
        assert wire.call(consume, spec.Connection.Close).reply_code == 530


def test_clean_stop_tells_clients(broker, connection):
    broker.stop()
    with connection_error(320, "CONNECTION_FORCED - "):
        connection.sleep(10)
