import pytest

from harness.clients import LIBRARIES
from tests.support.java import checks_in, finish

pytestmark = pytest.mark.parametrize("library", LIBRARIES["amqp"])


@pytest.mark.parametrize("check", checks_in("amqp"))
def test_java_client(client, check):
    client.run(check)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_automatic_recovery_survives_a_restart(broker, client, end):
    application = client.start("Recovery.carryOn")
    application.wait_for_lines("holding")
    getattr(broker, end)()
    broker.start()
    finish(application)
