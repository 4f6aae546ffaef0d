import pytest

from tests.support.broker import crash_shortly
from tests.support.rocketmq import QUICK_TIMERS


@pytest.mark.parametrize("flags", [QUICK_TIMERS], ids=["quick"])
def test_half_messages_decisions_and_delays_survive_a_kill(broker, client):
    client.run("Crash.leaveWorkUnfinished")
    crash_shortly(broker)
    broker.start()
    client.run("Crash.finishIt")
