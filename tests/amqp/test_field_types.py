"""Field tables byte by byte, as client libraries would hide a change of type."""

import struct

import pytest
from pika import spec

from tests.support.amqp import (
    AmqpWire,
    bound,
    declare,
    drain,
    dying_into,
    framed,
    publish,
    reject_next,
    wait_for_ready,
)
from tests.support.wire import sized

HAS_HEADERS = b"\x20\x00"
INTEGERS = dict(zip("bBsuIil", "bBhHiIq", strict=True))


def integer(tag, value):
    return tag.encode() + struct.pack(f">{INTEGERS[tag]}", value)


def entry(name, field):
    return bytes([len(name)]) + name.encode() + field


FIELDS = [
    *(integer(tag, -2 if code.islower() else 200) for tag, code in INTEGERS.items()),
    b"t\x01",
    b"f" + struct.pack(">f", 1.5),
    b"d" + struct.pack(">d", -2.25),
    b"D\x02" + struct.pack(">I", 125),
    b"S" + sized(b"\xff not UTF-8"),
    b"x" + sized(b"\x00\xff"),
    b"T" + struct.pack(">Q", 1_600_000_000),
    b"V",
    b"A" + sized(integer("s", 1) + b"V" + b"A" + sized(b"")),
    b"F" + sized(entry("inner", integer("u", 1))),
]
EVERY_TYPE = [entry(f"field-{number:02}", field) for number, field in enumerate(FIELDS)]


@pytest.fixture
def wire(broker):
    with AmqpWire(broker).open() as wire:
        yield wire


def publish_headers(wire, exchange, key, *entries):
    wire.publish(spec.Basic.Publish(0, exchange, key), HAS_HEADERS + sized(b"".join(entries)))


def get_properties(wire, channel, queue):
    wait_for_ready(channel, queue, 1)
    wire.call(spec.Basic.Get(queue=queue, no_ack=True), spec.Basic.GetOk)
    return wire.receive_properties()


def test_every_type_arrives_unchanged(wire, channel, queue):
    publish_headers(wire, "", queue, *EVERY_TYPE)
    assert get_properties(wire, channel, queue) == HAS_HEADERS + sized(b"".join(EVERY_TYPE))


def test_every_type_survives_dead_lettering(wire, channel, name, dead):
    declare(channel, name, message_ttl=0, **dying_into(dead))
    publish_headers(wire, "", name, *EVERY_TYPE)
    properties = get_properties(wire, channel, dead)
    assert [each for each in EVERY_TYPE if each not in properties] == []


def test_long_integer_of_the_specification_arrives_as_clients_know_it(wire, channel, queue):
    def table(tag):
        field = tag + struct.pack(">q", -(2**40))
        return entry("a", field) + entry("b", b"A" + sized(b"F" + sized(entry("c", field))))

    publish_headers(wire, "", queue, table(b"L"))
    assert get_properties(wire, channel, queue) == HAS_HEADERS + sized(table(b"l"))


def test_unknown_type_closes_the_connection(wire, queue):
    publish_headers(wire, "", queue, entry("a", b"U\x00\x01"))
    assert wire.expect(spec.Connection.Close).reply_code == 541


def test_counts_have_the_type_that_java_clients_cast_to(wire, channel, name, dead):
    declare(channel, name, queue_type="quorum", **dying_into(dead))
    publish(channel, name, ["", ""])
    reject_next(channel, name)
    assert entry("count", integer("l", 1)) in get_properties(wire, channel, dead)
    reject_next(channel, name, requeue=True)
    assert entry("x-delivery-count", integer("l", 1)) in get_properties(wire, channel, name)


def test_header_binding_matches_an_integer_of_any_width(wire, channel, name):
    bound(channel, name, "amq.headers", "", {name: 7})
    for tag in INTEGERS:
        for value in 8, 7:
            publish_headers(wire, "amq.headers", "", entry(name, integer(tag, value)))
    wait_for_ready(channel, name, len(INTEGERS))
    assert len(drain(channel, name)) == len(INTEGERS)


def test_argument_is_the_same_in_any_width(wire, name):
    # queue.declare, up to its argument table.
    start = b"\x00\x32\x00\x0a\x00\x00" + entry(name, b"\x00")
    for tag in INTEGERS:
        wire.write(framed(spec.FRAME_METHOD, start + sized(entry("x-max-length", integer(tag, 7)))))
        wire.expect(spec.Queue.DeclareOk)
