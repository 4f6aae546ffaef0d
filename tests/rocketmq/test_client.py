import pytest

from harness.clients import LIBRARIES
from tests.support.java import checks_in

pytestmark = pytest.mark.parametrize("library", LIBRARIES["rocketmq"])


@pytest.mark.parametrize("check", checks_in("rocketmq"))
def test_java_client(client, check):
    client.run(check)


@pytest.mark.plaitmq_only("RocketMQ supports these")
def test_unsupported_features_are_refused(client):
    client.run("Unsupported.eachIsRefused")
