"""The integration tests that come with Go's client, which scripts/setup compiles."""

import subprocess

from harness.paths import TARGET
from tests.support.amqp import url
from tests.support.java import finish

NEED_RABBITMQCTL = {"TestConnection_Close_WhenMemoryAlarmIsActive"}
# They cut their connection through the management plugin, on the fixed port 15672.
NEED_MANAGEMENT_API = {
    "TestChannelRecoveryRestoresQosInEveryTopologyRecoveryMode",
    "TestConnectionRecoveryAutoDeleteExchangeCascade",
    "TestConnectionRecoveryAutoDeleteTopologyForgotten",
    "TestConnectionRecoveryCancelInterrupt",
    "TestConnectionRecoveryChannelIDReservation",
    "TestConnectionRecoveryConsume",
    "TestConnectionRecoveryConsumerNotForgottenAfterFailedResubscribe",
    "TestConnectionRecoveryCustomSASLPlainAuth",
    "TestConnectionRecoveryDeletedQueueSkip",
    "TestConnectionRecoveryExclusiveQueue",
    "TestConnectionRecoveryExhaustionDoesNotPanic",
    "TestConnectionRecoveryLifeCycleNotifyStateChange",
    "TestConnectionRecoveryMultiChannelTopology",
    "TestConnectionRecoveryPublish",
    "TestConnectionRecoverySkipAndContinue",
    "TestConnectionRecoveryTopologyAllEnabled",
    "TestConnectionRecoveryTopologyDisabled",
    "TestConnectionRecoveryTopologyOnlyTransient",
}
# Unless `product` is "RabbitMQ" they test nothing, and leak a connection that fails the run.
NEED_THE_PRODUCT_NAME = {
    "TestIntegrationRecoverNotImplemented",
    "TestRabbitMQQueueNackMultipleRequeue",
    "TestRabbitMQQueueTTLGet",
}
LEFT_OUT = NEED_RABBITMQCTL | NEED_MANAGEMENT_API | NEED_THE_PRODUCT_NAME


def listed_by(program):
    return set(subprocess.check_output([program, "-test.list=^Test"], text=True).split())


def test_integration_tests_pass(broker, launch):
    program = TARGET / "go/integration.test"
    added = listed_by(program) - listed_by(TARGET / "go/unit.test")
    integration = {name for name in added if name.startswith("Test")}
    assert integration > LEFT_OUT
    chosen = integration - LEFT_OUT

    command = [program, "-test.v", "-test.timeout=100s", f"-test.run=^({'|'.join(chosen)})$"]
    run = launch("amqp091-go", command, AMQP_URL=url(broker))
    run.wait(120)
    print(run.stdout())
    assert {line.split()[0] for line in run.lines("--- PASS: ")} == chosen
    finish(run)
