"""plaitmq and its peers behind one interface, `Broker`."""

from harness.brokers.activemq import ActiveMq
from harness.brokers.base import Broker
from harness.brokers.plaitmq import Plaitmq
from harness.brokers.rabbitmq import RabbitMq
from harness.brokers.rocketmq import RocketMq

__all__ = ["ActiveMq", "Broker", "Plaitmq", "RabbitMq", "RocketMq"]
