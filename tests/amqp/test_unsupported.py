"""Parts of AMQP 0-9-1 that RabbitMQ leaves out too."""

import pytest
from pika import spec

from tests.support.amqp import AmqpWire


@pytest.mark.parametrize(
    ("method", "text"),
    [
        (spec.Basic.Qos(prefetch_size=1), "prefetch_size!=0 (1)"),
        (spec.Basic.Recover(requeue=False), "requeue=false"),
        (spec.Channel.Flow(active=False), "active=false"),
    ],
    ids=["prefetch by size", "recover without requeue", "pause a channel"],
)
def test_unsupported_method_closes_the_connection(broker, method, text):
    with AmqpWire(broker).open() as wire:
        close = wire.call(method, spec.Connection.Close)
    assert (close.reply_code, close.reply_text) == (540, f"NOT_IMPLEMENTED - {text}")


def test_immediate_publish_closes_the_connection(broker):
    with AmqpWire(broker).open() as wire:
        wire.publish(spec.Basic.Publish(immediate=True), bytes(2))
        close = wire.expect(spec.Connection.Close)
    assert (close.reply_code, close.reply_text) == (540, "NOT_IMPLEMENTED - immediate=true")
