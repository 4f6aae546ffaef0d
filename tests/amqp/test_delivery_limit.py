import pytest

from tests.support.amqp import (
    after_crash,
    deaths,
    declare,
    drain,
    dying_into,
    get,
    publish,
    reject_next,
    wait_for_ready,
)

GIVE_BACK = {
    "reject": lambda channel, tag: channel.basic_reject(tag),
    "nack": lambda channel, tag: channel.basic_nack(tag),
    "recover": lambda channel, _: channel.basic_recover(requeue=True),
    "close": lambda channel, _: channel.close(),
}


@pytest.mark.parametrize("give_back", GIVE_BACK.values(), ids=GIVE_BACK)
def test_each_return_counts_until_the_limit(connection, channel, name, dead, give_back):
    declare(channel, name, queue_type="quorum", delivery_limit=2, **dying_into(dead))
    publish(channel, name, "a")
    for count in None, 1, 2:
        holder = connection.channel()
        message = get(holder, name)
        assert message.headers.get("x-delivery-count") == count
        assert message.method.redelivered == bool(count)
        give_back(holder, message.tag)
    assert deaths(get(channel, dead)) == [(name, "delivery_limit", 1)]
    assert drain(channel, name) == []


@pytest.mark.parametrize(
    ("arguments", "deliveries"),
    [
        ({"queue_type": "quorum", "delivery_limit": 0}, 1),
        ({"queue_type": "quorum"}, 21),
        pytest.param(
            {"delivery_limit": 2},
            3,
            marks=pytest.mark.plaitmq_only("RabbitMQ refuses x-delivery-limit on a classic queue"),
        ),
    ],
    ids=str,
)
def test_limit_allows_one_delivery_more(channel, name, dead, arguments, deliveries):
    publish(channel, declare(channel, name, **arguments, **dying_into(dead)), "a")
    for _ in range(deliveries):
        reject_next(channel, name, requeue=True)
    assert deaths(get(channel, dead)) == [(name, "delivery_limit", 1)]


@pytest.mark.parametrize("arguments", [{}, {"queue_type": "quorum", "delivery_limit": -1}], ids=str)
def test_without_a_limit_a_message_keeps_returning(channel, name, arguments):
    publish(channel, declare(channel, name, **arguments), "a")
    for _ in range(30):
        reject_next(channel, name, requeue=True)
    assert ("x-delivery-count" in get(channel, name).headers) == bool(arguments)


def test_count_survives_a_restart(broker, channel, name):
    publish(channel, declare(channel, name, queue_type="quorum"), "a", delivery_mode=2)
    for _ in range(2):
        reject_next(channel, name, requeue=True)
    wait_for_ready(channel, name, 1)
    broker.stop()
    with after_crash(broker) as channel:
        assert get(channel, name).headers["x-delivery-count"] == 2


@pytest.mark.plaitmq_only("RabbitMQ may not recover a quorum queue that it has only just made")
def test_quorum_queue_keeps_even_transient_messages(broker, channel, name):
    publish(channel, declare(channel, name, queue_type="quorum"), "a", delivery_mode=1)
    with after_crash(broker) as channel:
        assert get(channel, name).body == "a"
