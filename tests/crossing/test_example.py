"""The example of one topic with three protocols, run as its reader would run it."""

import pytest

from harness.network import HOST
from harness.paths import ROOT
from harness.process import Process
from tests.support.java import finish

pytestmark = pytest.mark.plaitmq_only("no peer speaks all three protocols")


def test_both_listeners_print_what_both_senders_sent(request, broker, tmp_path):
    def example(name, port, *arguments):
        command = [ROOT / "scripts/example", name, f"{HOST}:{port}", *arguments]
        process = Process(name, command, tmp_path)
        request.addfinalizer(process.kill)
        return process

    amqp = example("AmqpListen", broker.ports.amqp, "Orders")
    amqp.wait_for_lines("listening", timeout=60)
    finish(example("RocketSend", broker.ports.name_server, "Orders"))
    finish(example("JmsSend", broker.ports.openwire, "topic", "Orders"))
    rocket = example("RocketListen", broker.ports.name_server, "Orders", "readers")

    sent = [f"step{number}" for number in range(10)] + [f"test{number}" for number in range(20)]
    assert amqp.wait_for_lines("received ", 30) == sent
    pulled = rocket.wait_for_lines("received ", 30, timeout=60)
    assert sorted(line.split()[0] for line in pulled) == sorted(sent)
