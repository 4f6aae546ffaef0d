import pytest

from tests.support.rocketmq import Reply, RocketWire

REFUSED = {
    "pop": ("rocketmq", 200050),
    "acknowledge a popped message": ("rocketmq", 200051),
    "change a popped message's invisibility": ("rocketmq", 200053),
    "recall a timer message": ("rocketmq", 370),
    "update the broker's configuration": ("rocketmq", 25),
    "update the name server's configuration": ("name_server", 318),
}


@pytest.mark.plaitmq_only("RocketMQ knows these requests")
@pytest.mark.parametrize(("port", "code"), REFUSED.values(), ids=REFUSED)
def test_request_is_refused(broker, name, port, code):
    with RocketWire(getattr(broker.ports, port), name) as wire:
        refusal = wire.call(code, **wire.queue, **wire.group)
        assert refusal.code == Reply.UNKNOWN_REQUEST
        assert refusal.remark
