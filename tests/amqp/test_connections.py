import re

import pika
import pytest
from pika import frame, spec

from tests.support.amqp import AmqpWire, connect, connection_error, publish
from tests.support.wire import sized

CAPABILITIES = {
    "authentication_failure_close",
    "basic.nack",
    "connection.blocked",
    "consumer_cancel_notify",
    "consumer_priorities",
    "direct_reply_to",
    "exchange_exchange_bindings",
    "per_consumer_qos",
    "publisher_confirms",
}


def test_server_offers_what_clients_look_for(broker):
    with AmqpWire(broker).open() as wire:
        properties = wire.start.server_properties
        assert {b"PLAIN", b"AMQPLAIN"} <= set(wire.start.mechanisms.split())
    assert re.match(r"4\.2\.\d+", properties["version"])
    assert {name for name, offered in properties["capabilities"].items() if offered} >= CAPABILITIES


def test_server_proposes_the_usual_limits(broker):
    with AmqpWire(broker).open() as wire:
        tune = wire.tune
    assert (tune.channel_max, tune.frame_max, tune.heartbeat) == (2047, 131072, 60)


def test_anonymous_mechanism_logs_in(broker):
    with AmqpWire(broker) as wire:
        wire.open("ANONYMOUS", b"")


def test_channel_limit_counts_channels_and_not_their_numbers(broker):
    with connect(broker, channel_max=16) as connection:
        assert connection.channel(17).is_open


def test_access_request_gets_a_ticket(broker):
    with AmqpWire(broker).open() as wire:
        assert wire.call(spec.Access.Request(), spec.Access.RequestOk).ticket == 1


def test_secret_can_be_updated(connection):
    connection.update_secret("guest", "renewal")
    assert connection.channel().is_open


def test_long_error_text_is_cut_to_a_short_string(broker):
    with AmqpWire(broker).open() as wire:
        close = wire.call(spec.Queue.Declare(queue="q" * 255, passive=True), spec.Channel.Close)
    assert close.reply_text.startswith("NOT_FOUND - no queue 'qqq")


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


@pytest.mark.parametrize(
    "frame_max",
    [
        8192,
        pytest.param(
            4096, marks=pytest.mark.plaitmq_only("RabbitMQ 4.1 and later refuse frames under 8192")
        ),
    ],
)
def test_bodies_are_cut_to_the_receivers_frame_size(broker, channel, queue, frame_max):
    publish(channel, queue, ["x" * 100_000])
    with AmqpWire(broker).open(frame_max=frame_max) as wire:
        wire.call(spec.Basic.Get(queue=queue), spec.Basic.GetOk)
        remaining = wire.receive().body_size
        assert remaining == 100_000
        while remaining:
            size = len(wire.receive().fragment)
            assert size <= frame_max - 8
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
