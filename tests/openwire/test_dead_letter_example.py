"""Finding out why messages died, with the Spring programs in examples/."""

import time

import pytest

from harness.process import wait_until
from tests.openwire.checks import WITH_POLICIES
from tests.support.java import finish

TOPIC = "topic://distribution.product"
# The subscriber's prefetch is 10, and policies.toml lets it fall 1000 further behind.
FLOOD, EVICTED = 1100, slice(10, 100)


def records(process, prefix):
    return [
        dict(field.split("=", 1) for field in line.split("\t")) for line in process.lines(prefix)
    ]


def publish(client, *arguments):
    return records(finish(client.example("SpringPublish", *arguments)), "sent ")


def listen(client, behaviour):
    listener = client.example("SpringListen", behaviour)
    listener.wait_for_lines("listening")
    return listener


def stop(process):
    process.close_stdin()
    finish(process)


def expect_dead(reader, sent, cause):
    """Waits for the dead letters of `sent`, and checks all that the reader says of them."""

    def read():
        dead = {each["id"]: each for each in records(reader, "dead ")}
        return all(each["id"] in dead for each in sent) and dead

    dead = wait_until(read, f"dead letters caused by {cause}", timeout=60)
    for original in sent:
        letter = dead[original["id"]]
        assert letter["class"] == "ActiveMQObjectMessage"
        assert letter["timestamp"] == original["timestamp"]
        assert letter["correlationId"] == original["correlationId"]
        assert letter["call"] == "updateStock(long 1200839005, int 75)"
        assert letter["destination"] == "queue://ActiveMQ.DLQ"
        assert letter["originalDestination"] == TOPIC
        assert letter["originalExpiration"] == original["expiration"]
        assert letter["dlqDeliveryFailureCause"].startswith("java.lang.Throwable: ")
        assert cause in letter["dlqDeliveryFailureCause"]
        assert int(original["timestamp"]) <= int(letter["brokerIn"]) <= int(letter["brokerOut"])
    return sent


@pytest.mark.parametrize("flags", [WITH_POLICIES], ids=["configured"])
@pytest.mark.parametrize("library", ["spring-jms-5"])
def test_reader_tells_how_each_message_died(client):
    reader = client.example("SpringDeadLetters")

    listener = listen(client, "stall")
    dead = expect_dead(reader, publish(client, FLOOD)[EVICTED], "TopicSubDiscard. ID:")
    stop(listener)

    for behaviour in "throw", "roll-back":
        listener = listen(client, behaviour)
        dead += expect_dead(reader, publish(client, 1), "exceeds redelivery policy limit")
        stop(listener)
        assert len(listener.lines("called ")) == 3

    # The subscription is durable and has no listener now. ActiveMQ looks when one returns.
    [brief] = publish(client, 1, 300)
    wait_until(lambda: time.time() * 1000 > int(brief["expiration"]), "the message to expire")
    listener = listen(client, "work")
    dead += expect_dead(reader, [brief], f"Message Expired. Expiration:{brief['expiration']}")
    stop(listener)
    assert not listener.lines("called ")

    stop(reader)
    read = [each for each in records(reader, "dead ") if each["originalDestination"] == TOPIC]
    assert sorted(each["id"] for each in read) == sorted(each["id"] for each in dead)
