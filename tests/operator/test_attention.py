"""What turns into a warning only with time. It takes a minute, so the others run meanwhile."""

import pytest

from harness.process import wait_until
from tests.support.amqp import Consumer, declare, publish


@pytest.mark.timeout(150)
def test_long_waits_are_flagged_and_no_channel_closes(amqp, api, channel, rocket, rocket_consumer):
    publish(channel, declare(channel, "work"), ["slow", *range(50)])
    worker = Consumer(amqp("worker", prefetch=2), "work")
    for count in range(2, 52):
        worker.wait_for(count)
        worker.channel.basic_ack(worker.deliveries[count - 1].tag)
    slow = api.expect("work", slow="receive")["slow"]
    rocket.send("orders", "stuck")
    rocket_consumer("orders", "concurrent")
    rocket_consumer("orders", "orderly", orderly=True)

    def attention():
        return {each["code"]: each for each in api.get("overview")["attention"]}

    def is_flagged():
        worker.channel.connection.process_data_events(0.5)
        return "long-hold" in attention()

    assert attention() == {}
    wait_until(is_flagged, "the hold to be flagged", timeout=100)
    found = attention()
    assert found["long-hold"]["message"] == slow["id"]
    assert "worker" in found["long-hold"]["text"]
    assert (found["stalled"]["group"], found["blocked"]["group"]) == ("concurrent", "orderly")
    worker.channel.basic_ack(worker.deliveries[0].tag)
    api.expect("work")
