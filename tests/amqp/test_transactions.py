from itertools import count

import pytest

from tests.support.amqp import (
    Consumer,
    after_crash,
    channel_error,
    crash_during,
    declare,
    drain,
    dying_into,
    get,
    publish,
    pump_until,
    ready,
    reject_next,
    send,
    wait_for_ready,
)


@pytest.fixture
def tx(connection):
    channel = connection.channel()
    channel.tx_select()
    return channel


def test_publishes_wait_for_commit_and_rollback_discards_them(tx, queue):
    publish(tx, queue, "ab")
    tx.tx_rollback()
    publish(tx, queue, "cd")
    assert ready(tx, queue) == 0
    tx.tx_commit()
    assert drain(tx, queue) == ["c", "d"]


def test_empty_transactions_and_a_second_select_succeed(tx):
    tx.tx_select()
    tx.tx_commit()
    tx.tx_rollback()


def test_closing_the_channel_rolls_back(channel, tx, queue):
    publish(channel, queue, "ab")
    tx.basic_ack(get(tx, queue).tag)
    tx.tx_commit()
    tx.basic_ack(get(tx, queue).tag)
    publish(tx, queue, "c")
    tx.close()
    wait_for_ready(channel, queue, 1)
    message = get(channel, queue)
    assert (message.body, message.method.redelivered) == ("b", True)


def test_rollback_leaves_a_delivery_unacknowledged_and_does_not_repeat_it(channel, tx, queue):
    publish(channel, queue, "a")
    tag = get(tx, queue).tag
    tx.basic_ack(tag)
    tx.tx_rollback()
    assert ready(tx, queue) == 0
    tx.basic_reject(tag)
    assert ready(tx, queue) == 0
    tx.tx_commit()
    assert get(channel, queue).body == "a"


def test_dead_lettering_waits_for_commit(channel, tx, name, dead):
    publish(channel, declare(channel, name, **dying_into(dead)), "a")
    reject_next(tx, name)
    assert ready(tx, dead) == 0
    tx.tx_commit()
    assert get(channel, dead).body == "a"


def test_acknowledgement_frees_prefetch_only_at_commit(channel, tx, queue):
    publish(channel, queue, "ab")
    tx.basic_qos(prefetch_count=1)
    consumer = Consumer(tx, queue)
    consumer.wait_for(1)
    tx.basic_ack(1)
    assert ready(tx, queue) == 1
    tx.tx_commit()
    assert consumer.wait_for(2) == ["a", "b"]


def test_return_waits_for_commit(connection, tx, name):
    returned = []
    tx.add_on_return_callback(lambda *message: returned.append(message[-1]))
    send(tx, "", name, "rolled back", mandatory=True)
    tx.tx_rollback()
    send(tx, "", name, "committed", mandatory=True)
    tx.tx_commit()
    pump_until(connection, lambda: returned, "the return")
    assert returned == [b"committed"]


def test_second_acknowledgement_is_refused_before_commit(channel, tx, queue):
    publish(channel, queue, "a")
    tag = get(tx, queue).tag
    tx.basic_ack(tag)
    tx.basic_ack(tag)
    with channel_error(406, "PRECONDITION_FAILED - unknown delivery tag 1"):
        ready(tx, queue)


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ("basic_qos", "tx_commit", "channel is not transactional"),
        ("basic_qos", "tx_rollback", "channel is not transactional"),
        ("tx_select", "confirm_delivery", "cannot switch from tx to confirm mode"),
        ("confirm_delivery", "tx_select", "cannot switch from confirm to tx mode"),
    ],
)
def test_wrong_mode_closes_the_channel(connection, first, second, text):
    channel = connection.channel()
    getattr(channel, first)()
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        getattr(channel, second)()


@pytest.mark.parametrize(
    "atomic",
    [
        False,
        pytest.param(
            True, marks=pytest.mark.plaitmq_only("RabbitMQ applies the rest of a refused commit")
        ),
    ],
    ids=["is refused", "changes nothing"],
)
def test_commit_that_overfills_a_queue(channel, tx, queue, atomic):
    small = declare(channel, f"{queue}-small", max_length=1, overflow="reject-publish")
    publish(channel, queue, ["old"])
    tx.basic_ack(get(tx, queue).tag)
    publish(tx, queue, ["new"])
    publish(tx, small, "ab")
    with channel_error(406, "PRECONDITION_FAILED - "):
        tx.tx_commit()
    if atomic:
        wait_for_ready(channel, queue, 1)
        assert (drain(channel, queue), drain(channel, small)) == (["old"], [])


def test_only_committed_work_survives_a_crash(broker, channel, tx, name):
    publish(tx, declare(channel, name), "ab", delivery_mode=2)
    tx.tx_commit()
    tx.basic_ack(get(tx, name).tag)
    publish(tx, name, "c", delivery_mode=2)
    ready(tx, name)
    with after_crash(broker) as channel:
        assert drain(channel, name) == ["a", "b"]


@pytest.mark.plaitmq_only("a crash of RabbitMQ can leave a commit half applied")
def test_commit_is_atomic_across_a_crash_under_load(broker, channel, name):
    baton, *logs = queues = [declare(channel, f"{name}-{each}") for each in range(3)]
    publish(channel, baton, [0], delivery_mode=2)

    def relay(tx):
        tx.tx_select()
        for number in count(1):
            tx.basic_ack(get(tx, baton).tag)
            for queue in queues:
                publish(tx, queue, [number], delivery_mode=2)
            tx.tx_commit()
            yield number

    committed = crash_during(broker, relay, steps=200)[-1]
    with after_crash(broker) as channel:
        [last] = map(int, drain(channel, baton))
        assert last in (committed, committed + 1)
        for log in logs:
            assert drain(channel, log) == [str(number + 1) for number in range(last)]
