"""AMQP clients: pika, and a frame-level one that borrows pika's codec."""

from contextlib import contextmanager, suppress

import pika
import pytest
from pika import frame, spec

from harness.network import HOST
from harness.process import wait_until
from tests.support.wire import Wire

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"


@contextmanager
def connect(broker, **parameters):
    connection = pika.BlockingConnection(
        pika.ConnectionParameters(HOST, broker.ports.amqp, **parameters)
    )
    try:
        yield connection
    finally:
        # The test may have had the broker close it, or killed the broker.
        with suppress(pika.exceptions.AMQPError):
            connection.close()


@contextmanager
def closes(error, code, text=""):
    """Expects the broker to close the channel or connection, with a text that has `text`."""
    with pytest.raises(error) as caught:
        yield
    assert caught.value.reply_code == code
    assert text in caught.value.reply_text


def channel_error(code, text=""):
    return closes(pika.exceptions.ChannelClosedByBroker, code, text)


def connection_error(code, text=""):
    return closes(pika.exceptions.ConnectionClosedByBroker, code, text)


def publish(channel, queue, bodies, **properties):
    for body in bodies:
        channel.basic_publish("", queue, str(body), pika.BasicProperties(**properties))


def ready(channel, queue):
    return channel.queue_declare(queue, passive=True).method.message_count


def exists(connection, kind, name):
    """Whether the "queue" or "exchange" called `name` exists."""
    try:
        getattr(connection.channel(), f"{kind}_declare")(name, passive=True)
    except pika.exceptions.ChannelClosedByBroker as error:
        if error.reply_code == 404:
            return False
        raise
    return True


def drain(channel, queue):
    """Takes every ready message and returns the bodies."""
    bodies = []
    while (body := channel.basic_get(queue, auto_ack=True)[2]) is not None:
        bodies.append(body.decode())
    return bodies


def pump_until(connection, condition, what):
    """Runs the connection's callbacks until `condition` holds."""

    def pumped():
        connection.process_data_events(0)
        return condition()

    wait_until(pumped, what)


class Consumer:
    """Collects the deliveries to one consumer."""

    def __init__(self, channel, queue, **options):
        self.channel = channel
        self.deliveries = []
        self.tag = channel.basic_consume(queue, self._collect, **options)

    def _collect(self, _channel, method, _properties, body):
        self.deliveries.append((method, body.decode()))

    def wait_for(self, count):
        """Returns the bodies so far, once there are `count`."""
        pump_until(self.channel.connection, lambda: len(self.deliveries) >= count, "deliveries")
        return [body for _, body in self.deliveries]


class AmqpWire(Wire):
    def __init__(self, broker):
        super().__init__(broker.ports.amqp)

    def open(self, mechanism="PLAIN", response=b"\0guest\0guest", heartbeat=0, frame_max=131072):
        """Completes the handshake and opens channel 1."""
        self.write(PROTOCOL_HEADER)
        self.start = self.expect(spec.Connection.Start)
        self.send(spec.Connection.StartOk({}, mechanism, response), channel=0)
        tune = self.expect(spec.Connection.Tune)
        self.send(spec.Connection.TuneOk(tune.channel_max, frame_max, heartbeat), channel=0)
        self.send(spec.Connection.Open("/"), channel=0)
        self.expect(spec.Connection.OpenOk)
        self.call(spec.Channel.Open(), spec.Channel.OpenOk)
        return self

    def send(self, method, channel=1):
        self.write(frame.Method(channel, method).marshal())

    def receive(self):
        head = self.read(7)
        return frame.decode_frame(head + self.read(int.from_bytes(head[3:]) + 1))[1]

    def expect(self, kind):
        method = self.receive().method
        assert isinstance(method, kind), method
        return method

    def call(self, method, reply):
        self.send(method)
        return self.expect(reply)
