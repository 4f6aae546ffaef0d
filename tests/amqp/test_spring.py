import pytest

from harness.clients import client_command
from harness.network import HOST
from tests.support.java import TESTS, checks_in, finish

SOURCES = [TESTS / "support/Check.java", TESTS / "amqp/spring/SpringChecks.java"]


@pytest.mark.parametrize("check", checks_in("amqp/spring"))
def test_spring(broker, launch, name, tmp_path, check):
    properties = [f"-Daddress={HOST}:{broker.ports.amqp}", f"-Dname={name}"]
    command = client_command("spring-amqp", SOURCES, tmp_path, *properties, "Check", check)
    finish(launch(check, command))
