import pytest
from pika import spec

from harness.process import wait_until
from tests.support.amqp import AmqpWire, Consumer, channel_error, drain, publish, pump_until, ready


def take(channel, queue, count):
    """Gets messages without acknowledging them, as (body, redelivered)."""
    gotten = (channel.basic_get(queue) for _ in range(count))
    return [(body.decode(), method.redelivered) for method, _, body in gotten]


def test_get_counts_what_is_left(channel, queue):
    publish(channel, queue, "ab")
    methods = [channel.basic_get(queue)[0] for _ in range(2)]
    assert [(each.delivery_tag, each.message_count) for each in methods] == [(1, 1), (2, 0)]
    assert channel.basic_get(queue) == (None, None, None)


def test_consumers_take_turns(channel, queue):
    consumers = [Consumer(channel, queue, auto_ack=True) for _ in range(2)]
    publish(channel, queue, "abcdef")
    assert sorted("".join(each.wait_for(3)) for each in consumers) == ["ace", "bdf"]


def test_server_names_a_consumer(broker, queue):
    with AmqpWire(broker).open() as wire:
        reply = wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
        assert reply.consumer_tag.startswith("amq.ctag-")
        wire.call(spec.Basic.Cancel("unknown"), spec.Basic.CancelOk)


def test_prefetch_limits_each_consumer_until_it_acknowledges(channel, queue):
    publish(channel, queue, "abcdefg")
    channel.basic_qos(prefetch_count=2)
    first = Consumer(channel, queue)
    assert first.wait_for(2) == ["a", "b"]
    assert Consumer(channel, queue).wait_for(2) == ["c", "d"]
    assert ready(channel, queue) == 3
    channel.basic_ack(1)
    assert first.wait_for(3) == ["a", "b", "e"]
    assert ready(channel, queue) == 2


def test_prefetch_does_not_limit_a_consumer_that_never_acknowledges(channel, queue):
    publish(channel, queue, "abc")
    channel.basic_qos(prefetch_count=1)
    assert Consumer(channel, queue, auto_ack=True).wait_for(3) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("settle", "left"),
    [
        pytest.param(lambda c: c.basic_ack(2), "ac", id="ack one"),
        pytest.param(lambda c: c.basic_ack(2, multiple=True), "c", id="ack up to"),
        pytest.param(lambda c: c.basic_ack(0, multiple=True), "", id="ack all"),
        pytest.param(lambda c: c.basic_reject(2, requeue=False), "ac", id="reject"),
        pytest.param(lambda c: c.basic_nack(2, multiple=True, requeue=False), "c", id="nack"),
    ],
)
def test_settled_messages_do_not_return(connection, channel, queue, settle, left):
    publish(channel, queue, "abc")
    with connection.channel() as holder:
        take(holder, queue, 3)
        settle(holder)
    wait_until(lambda: ready(channel, queue) == len(left), "the rest to return")
    assert drain(channel, queue) == list(left)


@pytest.mark.parametrize(
    "give_back",
    [
        pytest.param(lambda c: [c.basic_reject(tag) for tag in (1, 2)], id="reject"),
        pytest.param(lambda c: [c.basic_nack(tag) for tag in (2, 1)], id="nack in reverse"),
        pytest.param(lambda c: c.basic_nack(2, multiple=True), id="nack up to"),
        pytest.param(lambda c: c.basic_recover(requeue=True), id="recover"),
        pytest.param(lambda c: c.close(), id="close the channel"),
    ],
)
def test_requeued_messages_regain_their_place_flagged(connection, channel, queue, give_back):
    publish(channel, queue, "abc")
    holder = connection.channel()
    assert take(holder, queue, 2) == [("a", False), ("b", False)]
    give_back(holder)
    wait_until(lambda: ready(channel, queue) == 3, "the messages to return")
    assert take(channel, queue, 3) == [("a", True), ("b", True), ("c", False)]


def test_lost_link_requeues_its_deliveries(broker, channel, queue):
    publish(channel, queue, "abc")
    with AmqpWire(broker).open() as wire:
        wire.call(spec.Basic.Qos(prefetch_count=2), spec.Basic.QosOk)
        wire.call(spec.Basic.Consume(queue=queue), spec.Basic.ConsumeOk)
        wait_until(lambda: ready(channel, queue) == 1, "two deliveries")
    wait_until(lambda: ready(channel, queue) == 3, "the messages to return")
    assert take(channel, queue, 3) == [("a", True), ("b", True), ("c", False)]


def test_requeued_message_returns_to_the_front_of_its_priority(channel, name):
    channel.queue_declare(name, arguments={"x-max-priority": 5})
    publish(channel, name, "ab", priority=1)
    take(channel, name, 1)
    publish(channel, name, ["none"])
    publish(channel, name, ["urgent"], priority=5)
    channel.basic_reject(1)
    assert drain(channel, name) == ["urgent", "a", "b", "none"]


def test_second_acknowledgement_closes_the_channel(channel, queue):
    publish(channel, queue, "a")
    take(channel, queue, 1)
    channel.basic_ack(1)
    channel.basic_ack(1)
    with channel_error(406, "PRECONDITION_FAILED - unknown delivery tag 1"):
        ready(channel, queue)


def test_cancel_stops_deliveries_and_requeues_nothing(channel, queue):
    publish(channel, queue, "a")
    consumer = Consumer(channel, queue)
    consumer.wait_for(1)
    channel.basic_cancel(consumer.tag)
    publish(channel, queue, "b")
    channel.basic_ack(1)
    assert take(channel, queue, 1) == [("b", False)]
    assert ready(channel, queue) == 0


@pytest.mark.parametrize("first_is_exclusive", [True, False])
def test_exclusive_consumer_shares_with_nobody(connection, channel, queue, first_is_exclusive):
    first = Consumer(channel, queue, exclusive=first_is_exclusive)
    with channel_error(403, f"ACCESS_REFUSED - queue '{queue}' in vhost '/' in exclusive use"):
        Consumer(connection.channel(), queue, exclusive=not first_is_exclusive)
    channel.basic_cancel(first.tag)
    Consumer(connection.channel(), queue, exclusive=True)


def test_deleting_a_queue_cancels_its_consumers(connection, channel, queue):
    publish(channel, queue, "a")
    cancelled = []
    channel.add_on_cancel_callback(lambda frame: cancelled.append(frame.method.consumer_tag))
    consumer = Consumer(channel, queue)
    consumer.wait_for(1)
    connection.channel().queue_delete(queue)
    pump_until(connection, lambda: cancelled, "basic.cancel")
    assert cancelled == [consumer.tag]
    channel.basic_ack(1)
    assert channel.queue_declare(queue).method.message_count == 0
