"""Direct reply-to: answers that reach a channel without a queue."""

import pika
import pytest

from harness.process import wait_until
from tests.support.amqp import Consumer, channel_error, confirming, connect, exists, get, send

REPLY_TO = "amq.rabbitmq.reply-to"


def listen(channel):
    return Consumer(channel, REPLY_TO, auto_ack=True)


def request(caller, server, queue):
    """Returns the address to which `server` is told to answer `caller`."""
    send(caller, "", queue, reply_to=REPLY_TO)
    return get(server, queue).properties.reply_to


def test_each_caller_gets_its_own_replies(broker, channel, queue):
    with connect(broker) as other:
        callers = [listen(other.channel()) for _ in range(2)]
        addresses = [request(each.channel, channel, queue) for each in callers]
        for number, address in enumerate(addresses):
            assert address.startswith(f"{REPLY_TO}.")
            send(channel, "", address, number, mandatory=True, correlation_id=f"c{number}")
        for number, caller in enumerate(callers):
            assert caller.wait_for(1) == [str(number)]
            [reply] = caller.deliveries
            assert reply.properties.correlation_id == f"c{number}"
            assert (reply.method.exchange, reply.method.routing_key) == ("", addresses[number])


def test_both_names_look_like_a_queue_with_a_consumer(connection, channel, queue):
    caller = listen(connection.channel()).channel
    for each in REPLY_TO, request(caller, channel, queue):
        counts = channel.queue_declare(each, passive=True).method
        assert (counts.message_count, counts.consumer_count) == (0, 1)


def test_bare_name_exists_before_anyone_listens(connection):
    assert exists(connection, "queue", REPLY_TO)


def test_reply_to_a_caller_that_left_is_dropped(connection, channel, queue):
    with connection.channel() as caller:
        listen(caller)
        address = request(caller, channel, queue)
    send(channel, "", address)
    wait_until(lambda: not exists(connection, "queue", address), "the address to lapse")


def test_reply_to_an_unknown_address_is_returned(channel):
    with pytest.raises(pika.exceptions.UnroutableError):
        send(channel, "", f"{REPLY_TO}.unknown", mandatory=True)


def test_consumer_must_not_acknowledge(channel):
    with channel_error(406, "PRECONDITION_FAILED - reply consumer cannot acknowledge"):
        Consumer(channel, REPLY_TO)


def test_channel_has_one_reply_consumer_at_a_time(channel):
    channel.basic_cancel(listen(channel).tag)
    listen(channel)
    with channel_error(406, "PRECONDITION_FAILED - reply consumer already set"):
        listen(channel)


def test_request_needs_a_consumer_on_its_own_channel(connection, channel, queue):
    listen(channel)
    with channel_error(406, "PRECONDITION_FAILED - fast reply consumer does not exist"):
        send(confirming(connection), "", queue, reply_to=REPLY_TO)
