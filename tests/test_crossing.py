"""A queue is shared by AMQP and JMS clients, but a message is not converted for the other side."""

import pytest

from tests.support.amqp import confirming, connect, connection_error, drain, publish, wait_for_ready
from tests.support.broker import wait_for_log
from tests.support.java import finish

pytestmark = [
    pytest.mark.plaitmq_only("no peer shares a queue between these protocols by default"),
    pytest.mark.parametrize("protocol", ["openwire"]),
]


def test_jms_message_is_refused_to_an_amqp_consumer_and_kept(broker, client, name):
    finish(client.example("JmsSend", "queue", name))
    with connect(broker) as connection, connection_error(540, "sent over OpenWire"):
        next(connection.channel().consume(name, auto_ack=True, inactivity_timeout=10))
    with connect(broker) as connection:
        wait_for_ready(connection.channel(), name, 20)


def test_amqp_message_is_refused_to_a_jms_consumer_and_kept(broker, client, name):
    client.example("JmsListen", "queue", name).wait_for_lines("listening")
    with connect(broker) as connection:
        channel = confirming(connection)
        publish(channel, name, ["kept"])
        wait_for_log(broker, "closing connection", "sent over AMQP")
        wait_for_ready(channel, name, 1)
        assert drain(channel, name) == ["kept"]
