"""Dead letters with nowhere to go."""

import re
import subprocess

import pytest

from harness.brokers import Plaitmq
from tests.support.amqp import (
    after_crash,
    connect,
    declare,
    drain,
    get,
    publish,
    reject_next,
    wait_for_ready,
)

pytestmark = pytest.mark.plaitmq_only("RabbitMQ drops a dead letter that it cannot route")

NOWHERE = {
    "missing exchange": {"dead_letter_exchange": "missing"},
    "no route": {"dead_letter_exchange": "amq.direct"},
}


def stop_and_count_parked(broker, queue):
    broker.stop()
    command = [Plaitmq.install(), "store", "check", "--data-dir", broker.data]
    report = subprocess.check_output(command, text=True, timeout=60)
    [parked] = re.findall(rf'queue "{queue}": \d+ messages, (\d+) parked', report)
    return int(parked)


def reject(channel, queue, **arguments):
    publish(channel, declare(channel, queue, **arguments), "a", delivery_mode=2)
    reject_next(channel, queue)


def expire(channel, queue, **arguments):
    publish(channel, declare(channel, queue, message_ttl=10, **arguments), "a", delivery_mode=2)


def overflow(channel, queue, **arguments):
    publish(channel, declare(channel, queue, max_length=0, **arguments), "a", delivery_mode=2)


def exhaust(channel, queue, **arguments):
    declare(channel, queue, queue_type="quorum", delivery_limit=0, **arguments)
    publish(channel, queue, "a", delivery_mode=2)
    reject_next(channel, queue, requeue=True)


@pytest.mark.parametrize("target", NOWHERE.values(), ids=NOWHERE)
@pytest.mark.parametrize("kill", [reject, expire, overflow, exhaust])
def test_dead_letter_with_an_unreachable_target_is_parked(broker, channel, name, kill, target):
    kill(channel, name, **target)
    wait_for_ready(channel, name, 0)
    assert stop_and_count_parked(broker, name) == 1


@pytest.mark.parametrize(
    ("kill", "parked"), [(reject, 0), (expire, 0), (overflow, 0), (exhaust, 1)]
)
def test_without_a_target_only_the_delivery_limit_parks(broker, channel, name, kill, parked):
    kill(channel, name)
    wait_for_ready(channel, name, 0)
    assert stop_and_count_parked(broker, name) == parked


def test_parked_message_outlasts_a_crash_outside_the_queues_limit(broker, channel, name):
    reject(channel, name, max_length=1, overflow="reject-publish", **NOWHERE["no route"])
    publish(channel, name, "b", delivery_mode=2)
    with after_crash(broker) as channel:
        assert drain(channel, name) == ["b"]
    assert stop_and_count_parked(broker, name) == 1


def test_stopping_the_broker_does_not_spend_a_delivery(broker, channel, name):
    declare(channel, name, queue_type="quorum", delivery_limit=0)
    publish(channel, name, ["held"])
    get(channel, name)
    broker.stop()
    broker.start()
    with connect(broker) as connection:
        message = get(connection.channel(), name)
    assert (message.body, message.method.redelivered) == ("held", True)
