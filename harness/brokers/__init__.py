"""plaitmq and its peers behind one interface, `Broker`."""

from harness.brokers.activemq import ActiveMq
from harness.brokers.base import Broker
from harness.brokers.plaitmq import Plaitmq
from harness.brokers.rabbitmq import RabbitMq
from harness.brokers.rocketmq import RocketMq
from harness.brokers.tuned import ActiveMq6, Artemis, RocketMqAsyncFlush, RocketMqSyncFlush

__all__ = [
    "ActiveMq",
    "ActiveMq6",
    "Artemis",
    "Broker",
    "Plaitmq",
    "RabbitMq",
    "RocketMq",
    "RocketMqAsyncFlush",
    "RocketMqSyncFlush",
]
