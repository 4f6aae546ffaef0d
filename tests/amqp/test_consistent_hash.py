import pytest

from tests.support.amqp import bound, channel_error, drain, send

KEYS = [f"key{number}" for number in range(300)]


def ring(channel, name, weights, arguments=None):
    """Declares the exchange `name`, and returns a queue bound with each of `weights`."""
    channel.exchange_declare(name, "x-consistent-hash", arguments=arguments)
    return [bound(channel, f"{name}-{i}", name, str(each)) for i, each in enumerate(weights)]


def shares(channel, name, queues, address=lambda key: {"key": key}):
    """Publishes every key, and returns those that each queue got."""
    for key in KEYS:
        send(channel, name, body=key, **address(key))
    result = [set(drain(channel, queue)) for queue in queues]
    assert sorted(key for share in result for key in share) == sorted(KEYS)
    return result


@pytest.mark.parametrize(
    ("arguments", "address"),
    [
        (None, lambda key: {"key": key}),
        ({"hash-header": "shard"}, lambda key: {"key": "", "headers": {"shard": key}}),
        ({"hash-property": "message_id"}, lambda key: {"key": "", "message_id": key}),
        ({"hash-property": "correlation_id"}, lambda key: {"key": "", "correlation_id": key}),
    ],
    ids=["routing key", "header", "message id", "correlation id"],
)
def test_each_key_always_reaches_the_same_one_queue(channel, name, arguments, address):
    queues = ring(channel, name, [10, 10, 10], arguments)
    first = shares(channel, name, queues, address)
    assert all(first)
    assert shares(channel, name, queues, address) == first


def test_share_follows_weight(channel, name):
    light, heavy = shares(channel, name, ring(channel, name, [5, 45]))
    assert 0 < 3 * len(light) < len(heavy)


def test_new_queue_only_takes_keys_and_gives_them_back_when_unbound(channel, name):
    queues = ring(channel, name, [10, 10])
    before = shares(channel, name, queues)
    added = bound(channel, f"{name}-added", name, "10")
    *kept, taken = shares(channel, name, [*queues, added])
    assert taken
    assert kept == [share - taken for share in before]
    channel.queue_unbind(added, name, "10")
    assert shares(channel, name, queues) == before


@pytest.mark.parametrize("weight", ["heavy", "0"])
def test_weight_must_be_a_positive_number(channel, name, weight):
    with channel_error(406, "PRECONDITION_FAILED - The binding key must be"):
        ring(channel, name, [weight])
