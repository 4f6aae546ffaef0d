import pytest

from tests.support.broker import wait_for_log
from tests.support.rocketmq import Reply, RocketWire
from tests.support.wire import sized

HUGE = b"\x7f\xff\xff\xff"
# Code, language, version, opaque and flags are followed by the length of the remark.
BINARY_HEADER = bytes(13) + HUGE

MALFORMED = {
    "absurd frame length": HUGE,
    "frame shorter than its header length": sized(b"\x00\x00"),
    "header longer than the frame": sized(b"\x00\xff\xff\xff{}"),
    "unknown header type": sized(b"\x07\x00\x00\x02{}"),
    "header that is not JSON": sized(sized(b"{nonsense")),
    "absurd remark length": sized(b"\x01" + len(BINARY_HEADER).to_bytes(3) + BINARY_HEADER),
}


@pytest.mark.plaitmq_only("RocketMQ hangs up without a word, or stays silent")
@pytest.mark.parametrize("port", ["name_server", "rocketmq"])
@pytest.mark.parametrize("data", MALFORMED.values(), ids=MALFORMED)
def test_malformed_frame_closes_only_its_connection(broker, wire, name, port, data):
    with RocketWire(getattr(broker.ports, port), name) as offender:
        offender.write(data)
        response = offender.response()
        offender.wait_for_close()
    assert response.code == Reply.ERROR
    assert response.remark
    wait_for_log(broker, "closing connection", response.remark)
    assert wire.send(b"second").code == Reply.SUCCESS
