"""Frames that no Java client would send, in the loose encoding."""

import io

import pytest

from tests.support.broker import wait_for_log
from tests.support.wire import Wire, sized

WIRE_FORMAT_INFO, BROKER_INFO, CONNECTION_INFO, KEEP_ALIVE, CONNECTION_ERROR = 1, 2, 3, 10, 16
COMMAND_HEAD = bytes(5)  # Command id 0, and no response wanted.
HUGE = b"\x7f\xff\xff\xff"


class OpenWire(Wire):
    def __init__(self, broker):
        super().__init__(broker.ports.openwire)

    def negotiate(self, **options):
        """Offers version 10 with `options`, all longs, and reads up to the broker's BrokerInfo."""
        entries = b"".join(
            len(key).to_bytes(2) + key.encode() + b"\x06" + value.to_bytes(8)
            for key, value in options.items()
        )
        table = sized(len(options).to_bytes(4) + entries)
        self.send(WIRE_FORMAT_INFO, b"ActiveMQ" + (10).to_bytes(4) + b"\x01" + table)
        self.expect(WIRE_FORMAT_INFO)
        self.expect(BROKER_INFO)
        return self

    def send(self, kind, fields):
        self.write(sized(bytes([kind]) + fields))

    def expect(self, kind):
        frame = self.read(self.read_int())
        assert frame[0] == kind
        return frame[1:]


def error_message(fields):
    """The message of a ConnectionError's throwable, which follows its class name."""
    stream = io.BytesIO(fields[len(COMMAND_HEAD) + 1 :])
    _, message = (stream.read(int.from_bytes(stream.read(3)[1:])) for _ in range(2))
    return message.decode()


def test_keep_alive_that_wants_an_answer_gets_one(broker):
    with OpenWire(broker).negotiate() as wire:
        wire.send(KEEP_ALIVE, bytes(4) + b"\x01")
        assert wire.expect(KEEP_ALIVE)[4] == 0


def test_silent_client_gets_keep_alives_and_is_then_dropped(broker):
    def hear_out(wire):
        for _ in range(30):
            wire.read(wire.read_int())

    timing = {"MaxInactivityDuration": 1000, "MaxInactivityDurationInitalDelay": 100}
    with OpenWire(broker).negotiate(**timing) as wire:
        wire.expect(KEEP_ALIVE)
        with pytest.raises((EOFError, ConnectionError)):
            hear_out(wire)


MALFORMED = {
    "absurd frame length": HUGE,
    "negative frame length": b"\xff\xff\xff\xff",
    "unknown command": sized(b"\xf0" + COMMAND_HEAD),
    "truncated command": sized(bytes([CONNECTION_INFO, 0, 0])),
    "absurd string length": sized(
        bytes([CONNECTION_INFO]) + COMMAND_HEAD + b"\x01\x78\x01\xff\xff"
    ),
    "absurd byte array length": sized(b"\x01ActiveMQ" + (10).to_bytes(4) + b"\x01" + HUGE),
}


@pytest.mark.plaitmq_only("ActiveMQ hangs up without a word, or waits for the rest")
@pytest.mark.parametrize("data", MALFORMED.values(), ids=MALFORMED)
def test_malformed_frame_closes_only_its_connection(broker, data):
    with OpenWire(broker).negotiate() as bystander, OpenWire(broker).negotiate() as wire:
        wire.write(data)
        cause = error_message(wire.expect(CONNECTION_ERROR))
        wire.wait_for_close()
        assert cause
        wait_for_log(broker, "closing connection", cause)

        bystander.send(KEEP_ALIVE, bytes(4) + b"\x01")
        bystander.expect(KEEP_ALIVE)
