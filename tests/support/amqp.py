"""AMQP clients: pika, and a frame-level one that borrows pika's codec."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pika
import pytest
from pika import frame, spec

from harness.network import HOST
from harness.process import wait_until
from tests.support.wire import Wire, sized

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
HOUR_MS = 3_600_000


class Message(NamedTuple):
    method: spec.Basic.Deliver | spec.Basic.GetOk
    properties: spec.BasicProperties
    body: str

    @property
    def tag(self):
        return self.method.delivery_tag

    @property
    def headers(self):
        return self.properties.headers or {}


def url(broker):
    return f"amqp://guest:guest@{HOST}:{broker.ports.amqp}"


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


def confirming(connection):
    """A new channel whose publishes return only once they are confirmed."""
    channel = connection.channel()
    channel.confirm_delivery()
    return channel


@contextmanager
def after_crash(broker, **parameters):
    """Kills the broker, starts it again, and gives a confirming channel to it."""
    broker.kill()
    broker.start()
    with connect(broker, **parameters) as connection:
        yield confirming(connection)


def crash_during(broker, work, steps):
    """Kills the broker amid the endless generator `work(channel)`, and returns its yields."""
    done = []

    def run():
        with connect(broker) as connection, suppress(pika.exceptions.AMQPConnectionError):
            for step in work(connection.channel()):
                done.append(step)

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(run)
        try:
            wait_until(lambda: len(done) >= steps or worker.done(), "the load to build up")
        finally:
            broker.kill()
        worker.result()
    assert len(done) >= steps
    return done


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


def x_arguments(**arguments):
    """Spells `max_length=1` as `{"x-max-length": 1}`."""
    return {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}


def declare(channel, queue, **arguments):
    """Declares a durable queue with `x_arguments`, and returns its name."""
    channel.queue_declare(queue, durable=True, arguments=x_arguments(**arguments))
    return queue


def dying_into(queue):
    """The arguments of `declare` that send dead letters straight to `queue`."""
    return {"dead_letter_exchange": "", "dead_letter_routing_key": queue}


def bound(channel, queue, exchange, key="", arguments=None):
    """Declares and binds a durable queue, and returns its name."""
    channel.queue_bind(declare(channel, queue), exchange, key, arguments)
    return queue


def send(channel, exchange, key, body="", mandatory=False, **properties):
    channel.basic_publish(exchange, key, str(body), pika.BasicProperties(**properties), mandatory)


def publish(channel, queue, bodies, **properties):
    for body in bodies:
        send(channel, "", queue, body, **properties)


def ready(channel, queue):
    return channel.queue_declare(queue, passive=True).method.message_count


def wait_for_ready(channel, queue, count):
    wait_until(lambda: ready(channel, queue) == count, f"{count} ready message(s)")


def get(channel, queue):
    """Waits for the next message, and leaves it unacknowledged."""

    def gotten():
        method, properties, body = channel.basic_get(queue)
        return method and Message(method, properties, body.decode())

    return wait_until(gotten, "a message")


def reject_next(channel, queue, requeue=False):
    message = get(channel, queue)
    channel.basic_reject(message.tag, requeue)
    return message


def deaths(message):
    """The message's `x-death`, as (queue, reason, count)."""
    return [(each["queue"], each["reason"], each["count"]) for each in message.headers["x-death"]]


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

    def _collect(self, _channel, method, properties, body):
        self.deliveries.append(Message(method, properties, body.decode()))

    def wait_for(self, count):
        """Returns the bodies so far, once there are `count`."""
        pump_until(self.channel.connection, lambda: len(self.deliveries) >= count, "deliveries")
        return [each.body for each in self.deliveries]


def framed(kind, payload):
    """A frame on channel 1."""
    return bytes([kind, 0, 1]) + sized(payload) + b"\xce"


class AmqpWire(Wire):
    def __init__(self, broker):
        super().__init__(broker.ports.amqp)

    def open(self, mechanism="PLAIN", response=b"\0guest\0guest", heartbeat=0, frame_max=131072):
        """Completes the handshake and opens channel 1."""
        self.write(PROTOCOL_HEADER)
        self.start = self.expect(spec.Connection.Start)
        self.send(spec.Connection.StartOk({}, mechanism, response), channel=0)
        self.tune = self.expect(spec.Connection.Tune)
        self.send(spec.Connection.TuneOk(self.tune.channel_max, frame_max, heartbeat), channel=0)
        self.send(spec.Connection.Open("/"), channel=0)
        self.expect(spec.Connection.OpenOk)
        self.call(spec.Channel.Open(), spec.Channel.OpenOk)
        return self

    def send(self, method, channel=1):
        self.write(frame.Method(channel, method).marshal())

    def receive(self):
        head = self.read(7)
        return frame.decode_frame(head + self.read(int.from_bytes(head[3:]) + 1))[1]

    def publish(self, method, properties):
        """Publishes an empty body with `properties` as they go on the wire, flags first."""
        self.send(method)
        self.write(framed(spec.FRAME_HEADER, b"\x00\x3c" + bytes(10) + properties))

    def receive_properties(self):
        """Reads a content header, and returns its properties as they were on the wire."""
        return self.read(int.from_bytes(self.read(7)[3:]) + 1)[12:-1]

    def expect(self, kind):
        method = self.receive().method
        assert isinstance(method, kind), method
        return method

    def call(self, method, reply):
        self.send(method)
        return self.expect(reply)
