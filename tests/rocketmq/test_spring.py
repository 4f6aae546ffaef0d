import pytest

from tests.support.java import checks_in
from tests.support.rocketmq import QUICK_TIMERS


@pytest.mark.parametrize(("library", "flags"), [("rocketmq-spring", QUICK_TIMERS)], ids=["2.3"])
def test_spring(run_checks, wire, name):
    # The starter offers no way to poll routes sooner than every 30 s. So the topic is there
    # already, and so is the retry topic, which RocketMQ makes when a group's first member joins.
    wire.name = f"{name}-flaky"
    wire.join("forerunner")
    wire.socket.close()
    run_checks(checks_in("rocketmq/spring"), directory="spring")
