"""A message's unit is the first letter of its body."""

import pytest

from tests.support.amqp import (
    Consumer,
    after_crash,
    declare,
    drain,
    dying_into,
    get,
    publish,
    pump_until,
    ready,
    reject_next,
)

pytestmark = pytest.mark.plaitmq_only("RabbitMQ ignores x-unit-of-order")


def publish_units(channel, queue, bodies, **properties):
    for body in bodies.split():
        publish(channel, queue, [body], headers={"x-unit-of-order": body[0]}, **properties)


@pytest.fixture
def holder(connection):
    return connection.channel()


@pytest.mark.parametrize(
    ("settle", "then"),
    [
        pytest.param(lambda c: c.basic_ack(1), ["a2"], id="ack"),
        pytest.param(lambda c: c.basic_reject(1, requeue=False), ["a2"], id="reject"),
        pytest.param(lambda c: c.basic_reject(1), ["a1", "a2"], id="requeue"),
        pytest.param(lambda c: c.close(), ["a1", "a2"], id="close"),
    ],
)
def test_held_unit_waits_and_blocks_no_other(channel, holder, queue, settle, then):
    publish_units(channel, queue, "a1 a2 b1 b2")
    publish(channel, queue, ["loose"])
    assert get(holder, queue).body == "a1"
    assert drain(channel, queue) == ["b1", "b2", "loose"]
    settle(holder)
    assert [get(channel, queue).body for _ in then] == then


def test_channel_that_holds_a_unit_gets_more_of_it(channel, holder, queue):
    publish_units(channel, queue, "a1 a2 a3")
    assert [get(holder, queue).body for _ in range(2)] == ["a1", "a2"]
    holder.basic_ack(1)
    assert drain(channel, queue) == []
    holder.basic_ack(2)
    assert get(channel, queue).body == "a3"


def test_transaction_holds_a_unit_until_commit(channel, holder, queue):
    publish_units(channel, queue, "a1 a2")
    holder.tx_select()
    holder.basic_ack(get(holder, queue).tag)
    assert drain(channel, queue) == []
    holder.tx_commit()
    assert get(channel, queue).body == "a2"


def test_competing_consumers_never_share_or_reorder_a_unit(connection, channel, queue):
    sent = [f"{unit}{number}" for number in range(20) for unit in "abcde"]
    publish_units(channel, queue, " ".join(sent))
    consumers = []
    for _ in range(3):
        each = connection.channel()
        each.basic_qos(prefetch_count=2)
        consumers.append(Consumer(each, queue))

    done = []
    while len(done) < len(sent):
        pump_until(connection, lambda: any(each.deliveries for each in consumers), "a delivery")
        held = [unit for each in consumers for unit in {one.body[0] for one in each.deliveries}]
        assert len(held) == len(set(held))
        for each in consumers:
            if each.deliveries:
                message = each.deliveries.pop(0)
                done.append(message.body)
                each.channel.basic_ack(message.tag)
    assert sorted(done, key=lambda body: body[0]) == sorted(sent, key=lambda body: body[0])


def test_expired_message_lets_its_unit_go_on(channel, name, dead):
    declare(channel, name, **dying_into(dead))
    publish_units(channel, name, "a1", expiration="50")
    publish_units(channel, name, "a2")
    publish_units(channel, name, "a3", expiration="50")
    publish_units(channel, name, "a4")
    assert [get(channel, dead).body for _ in range(2)] == ["a1", "a3"]
    assert drain(channel, name) == ["a2", "a4"]


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_priority_delivery_limit_and_order_combine(channel, holder, name, dead, kind):
    declare(channel, name, queue_type=kind, max_priority=9, delivery_limit=1, **dying_into(dead))
    publish_units(channel, name, "a1", priority=1)
    publish_units(channel, name, "b1 a2", priority=9)
    channel.basic_ack((urgent := get(channel, name)).tag)
    assert urgent.body == "b1"
    assert reject_next(holder, name, requeue=True).body == "a1"
    last_try = get(holder, name)
    assert (last_try.body, drain(channel, name)) == ("a1", [])
    holder.basic_reject(last_try.tag)
    assert (get(channel, dead).body, get(channel, name).body) == ("a1", "a2")
    assert ready(channel, name) == 0


def test_order_survives_a_crash(broker, channel, name):
    declare(channel, name, max_priority=9)
    for priority in 1, 2, 3:
        publish_units(channel, name, f"a{priority}", priority=priority, delivery_mode=2)
    get(channel, name)
    with after_crash(broker) as channel:
        assert get(channel, name).body == "a1"
        assert drain(channel.connection.channel(), name) == []
        assert drain(channel, name) == ["a2", "a3"]
