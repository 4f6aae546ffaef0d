"""Runs the *Checks.java of this directory side by side, in one JVM with all three clients."""

from pathlib import Path

import pytest

from harness.clients import CROSSING_LIBRARIES, client_command
from harness.network import HOST
from harness.process import Process
from tests.support.java import TESTS, checks_in

HERE = Path(__file__).parent
SOURCES = [
    TESTS / "support/Check.java",
    TESTS / "rocketmq/Suite.java",
    *sorted(HERE.glob("*.java")),
]

pytestmark = pytest.mark.plaitmq_only("no peer speaks all three protocols")


@pytest.mark.parametrize("flags", [["--config", str(HERE / "policies.toml")]], ids=["policies"])
@pytest.mark.parametrize("library", CROSSING_LIBRARIES)
def test_checks(request, broker, library, tmp_path, subtests):
    checks = checks_in("crossing")
    properties = {
        "amqp": f"{HOST}:{broker.ports.amqp}",
        "openwire": f"{HOST}:{broker.ports.openwire}",
        "rocketmq": f"{HOST}:{broker.ports.name_server}",
        "org.apache.activemq.SERIALIZABLE_PACKAGES": "java.lang,java.util",
    }
    arguments = [f"-D{key}={value}" for key, value in properties.items()]
    arguments += ["Check", "Suite.run", " ".join(checks)]
    suite = Process("suite", client_command(library, SOURCES, tmp_path, *arguments), tmp_path)
    request.addfinalizer(suite.kill)
    if suite.wait(200) != 0:
        raise suite.failure("failed")
    passed = suite.lines("passed ")
    for check in checks:
        with subtests.test(check):
            if check not in passed:
                pytest.fail("\n".join(suite.lines(f"failed {check} ")), pytrace=False)
    # No client can read these dead letters, so only the log can show why they died.
    for reason in "separates RocketMQ's properties", "does not decompress":
        with subtests.test(f"the log has: {reason}"):
            assert reason in broker.log()
    # The directory with the clients' logs is kept only if the test itself fails.
    assert len(passed) == len(checks) > 0
