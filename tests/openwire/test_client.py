import os
import signal

import pytest

from harness.clients import LIBRARIES
from tests.openwire.checks import HERE, WITH_POLICIES, checks_of

POLICIES = HERE / "PolicyChecks.java"
BACKLOGS = HERE / "BacklogChecks.java"
ORDINARY = sorted(set(HERE.glob("*Checks.java")) - {POLICIES, BACKLOGS})

each_library = pytest.mark.parametrize("library", LIBRARIES["openwire"])


@pytest.mark.parametrize("check", checks_of(*ORDINARY))
@each_library
def test_java_client(run_check, check):
    run_check(check)


@pytest.mark.parametrize("check", checks_of(POLICIES))
@pytest.mark.parametrize("flags", [WITH_POLICIES], ids=["configured"])
@each_library
def test_policies(run_check, check):
    run_check(check)


@pytest.mark.parametrize("check", checks_of(BACKLOGS))
@pytest.mark.parametrize("library", LIBRARIES["openwire"][-1:])
def test_backlogs(run_check, check):
    run_check(check)


@pytest.mark.parametrize("check", checks_of(HERE / "spring/SpringChecks.java"))
@pytest.mark.parametrize("library", ["spring-jms-5", "spring-jms-7"])
def test_spring(run_check, check):
    run_check(check)


def test_consumer_that_stops_reading_holds_up_nobody(client):
    stalled = client.start("Steps.subscribe")
    stalled.wait_for_lines("subscribed")
    os.kill(stalled.pid, signal.SIGSTOP)
    client.run("Steps.overtake")


@pytest.mark.plaitmq_only("ActiveMQ admits anyone")
def test_guest_needs_the_guest_password(client):
    assert not client.run("Steps.logIn", "guest", "guest").lines("refused ")
    assert client.run("Steps.logIn", "guest", "wrong").lines("refused ")
