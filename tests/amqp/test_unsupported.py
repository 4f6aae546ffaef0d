import pytest

from tests.support.amqp import connection_error, publish


def declare_with(argument, value):
    return lambda channel, name: channel.queue_declare(name, arguments={argument: value})


UNSUPPORTED = {
    "transactions": lambda channel, _: channel.connection.channel().tx_select(),
    "global prefetch": lambda channel, _: channel.basic_qos(prefetch_count=1, global_qos=True),
    "headers exchange": lambda channel, name: channel.exchange_declare(name, "headers"),
    "exchange bindings": lambda channel, _: channel.exchange_bind("amq.fanout", "amq.direct"),
    "queue time to live": declare_with("x-message-ttl", 1000),
    "dead-letter exchange": declare_with("x-dead-letter-exchange", "amq.direct"),
    "length limit": declare_with("x-max-length", 10),
    "message time to live": lambda channel, name: publish(channel, name, "a", expiration="1000"),
}


@pytest.mark.plaitmq_only("RabbitMQ supports these")
@pytest.mark.parametrize("action", UNSUPPORTED.values(), ids=UNSUPPORTED)
def test_unsupported_feature_is_refused(channel, name, action):
    with connection_error(540, "NOT_IMPLEMENTED - "):
        action(channel, name)
