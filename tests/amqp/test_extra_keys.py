"""The CC and BCC headers."""

import pytest

from tests.support.amqp import bound, declare, drain, get, send


@pytest.mark.parametrize("kind", ["default", "direct", "topic"])
def test_each_key_gets_one_copy_without_the_blind_ones(channel, name, kind):
    to, copy, blind = keys = [f"{name}-{each}" for each in ("to", "copy", "blind")]
    exchange = "" if kind == "default" else f"amq.{kind}"
    for key in keys:
        declare(channel, key)
        if exchange:
            channel.queue_bind(key, exchange, key)
    send(channel, exchange, to, headers={"CC": [copy, to], "BCC": [blind, copy], "other": 1})
    for queue in keys:
        message = get(channel, queue)
        assert message.headers == {"CC": [copy, to], "other": 1}
        assert (message.method.routing_key, message.method.message_count) == (to, 0)


@pytest.mark.parametrize("header", ["CC", "BCC"])
def test_extra_key_satisfies_mandatory_and_other_values_are_ignored(channel, name, header):
    bound(channel, name, "amq.direct", name)
    send(channel, "amq.direct", "unbound", "a", mandatory=True, headers={header: [7, name]})
    assert drain(channel, name) == ["a"]
