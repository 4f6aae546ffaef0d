"""The Java client. Each file of checks runs in one JVM."""

import pytest

from tests.support.rocketmq import QUICK_TIMERS, checks_by_class

CHECKS = checks_by_class("rocketmq")
CLIENTS = [("rocketmq-4.9", "JSON"), ("rocketmq-5.3", "JSON"), ("rocketmq-5.5", "ROCKETMQ")]
# Its blocking request reports a timeout as soon as the broker has stored the request.
CLIENT_BUGS = {("rocketmq-5.3", "RequestChecks.requestReturnsTheReply")}


@pytest.fixture
def flags():
    return QUICK_TIMERS


@pytest.mark.parametrize(("library", "headers"), CLIENTS)
@pytest.mark.parametrize("subject", CHECKS)
def test_java_client(run_checks, library, subject, headers):
    checks = [check for check in CHECKS[subject] if (library, check) not in CLIENT_BUGS]
    run_checks(checks, f"-Drocketmq.serialize.type={headers}")


@pytest.mark.parametrize("library", ["rocketmq-4.9"])
def test_binary_headers_of_the_older_client(run_checks):
    run_checks(CHECKS["SendChecks"], "-Drocketmq.serialize.type=ROCKETMQ")


@pytest.mark.parametrize("library", ["rocketmq-5.3", "rocketmq-5.5"])
def test_broker_assigns_queues_to_consumers_that_ask(run_checks):
    run_checks(["Assignment.brokerSharesOutTheQueues"])
