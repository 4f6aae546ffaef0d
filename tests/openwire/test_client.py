import os
import signal

import pytest

from harness.clients import LIBRARIES
from tests.support.java import checks_in

each_library = pytest.mark.parametrize("library", LIBRARIES["openwire"])


@each_library
@pytest.mark.parametrize("check", checks_in("openwire"))
def test_java_client(client, check):
    client.run(check)


@pytest.mark.plaitmq_only("ActiveMQ supports these")
@each_library
def test_unsupported_features_are_refused(client):
    client.run("Unsupported.eachIsRefused")


def test_consumer_that_stops_reading_holds_up_nobody(client):
    stalled = client.start("Steps.subscribe")
    stalled.wait_for_lines("subscribed")
    os.kill(stalled.pid, signal.SIGSTOP)
    client.run("Steps.overtake")


@pytest.mark.plaitmq_only("ActiveMQ admits anyone")
def test_guest_needs_the_guest_password(client):
    assert not client.run("Steps.logIn", "guest", "guest").lines("refused ")
    assert client.run("Steps.logIn", "guest", "wrong").lines("refused ")
