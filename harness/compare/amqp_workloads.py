"""The AMQP workloads, as options of `plaitmq bench`, with their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    options: str
    # How many times better than RabbitMQ plaitmq should be.
    target: int
    judged_by_latency: bool = False
    # What the rate counts.
    unit: str = "msg"


WORKLOADS = [
    Workload("transient-16", "Transient, 16 B, auto-ack", "--size 16 --auto-ack", 20),
    Workload("transient-1k", "Transient, 1 KiB, auto-ack", "--size 1024 --auto-ack", 18),
    Workload(
        "priorities",
        "10 priorities, 256 B, ack every 100",
        "--size 256 --priorities 10 --ack-every 100",
        25,
    ),
    Workload(
        "durable",
        "Durable, 1 KiB, 1,000 unconfirmed, ack every 100",
        "--size 1024 --durable --unconfirmed 1000 --ack-every 100",
        11,
    ),
    Workload(
        "many-queues",
        "Durable, 1 KiB, 100 queues, 4 producers with 100 unconfirmed, 4 consumers",
        "--size 1024 --durable --queues 100 --producers 4 --unconfirmed 100 --consumers 4",
        10,
    ),
    Workload(
        "many-producers",
        "Durable, 1 KiB, 64 producers that await every confirm, 4 consumers",
        "--size 1024 --durable --producers 64 --unconfirmed 1 --consumers 4",
        7,
    ),
    Workload(
        "one-producer",
        "Durable, 1 KiB, one producer that awaits every confirm",
        "--size 1024 --durable --unconfirmed 1",
        4,
    ),
    Workload(
        "latency",
        "Durable, 1 KiB, 5,000 msg/s: p99 from intended send to delivery",
        "--size 1024 --durable --rate 5000",
        5,
        judged_by_latency=True,
    ),
    Workload(
        "topic-few",
        "Topic routing, 256 B, 10 bindings that do not match",
        "--pattern topic --unmatched-bindings 10 --size 256 --auto-ack",
        2,
    ),
    Workload(
        "topic-many",
        "Topic routing, 256 B, 10,000 bindings that do not match",
        "--pattern topic --unmatched-bindings 10000 --size 256 --auto-ack",
        2,
    ),
    Workload(
        "headers-few",
        "Headers routing, 256 B, 10 bindings that do not match",
        "--pattern headers --unmatched-bindings 10 --size 256 --auto-ack --backlog 2000",
        2,
    ),
    Workload(
        "headers-many",
        "Headers routing, 256 B, 1,000 bindings that do not match",
        "--pattern headers --unmatched-bindings 1000 --size 256 --auto-ack --backlog 2000",
        2,
    ),
    Workload(
        "fanout",
        "Fan-out to 100 queues, 256 B, auto-ack",
        "--pattern fanout --queues 100 --size 256 --auto-ack --backlog 100000",
        2,
        unit="deliveries",
    ),
    Workload(
        "requeue",
        "Each message requeued three times, 256 B, settled singly",
        "--pattern requeue --size 256 --ack-every 1",
        2,
    ),
    Workload(
        "dead-letter",
        "Each message rejected and consumed as a dead letter, 256 B, settled singly",
        "--pattern dead-letter --size 256 --ack-every 1",
        2,
    ),
    Workload(
        "transactions",
        "Durable, 1 KiB, commit every 100, ack every 100",
        "--size 1024 --durable --commit-every 100",
        2,
    ),
    Workload(
        "get",
        "basic.get, 256 B, 4 consumers, auto-ack",
        "--pattern get --size 256 --consumers 4 --auto-ack --backlog 2000",
        2,
    ),
    Workload(
        "rpc",
        "RPC by direct reply-to, 256 B, 4 callers that await every reply",
        "--pattern rpc --size 256 --producers 4 --auto-ack",
        2,
        unit="calls",
    ),
    Workload(
        "transient-1m", "Transient, 1 MiB, auto-ack", "--size 1048576 --auto-ack --backlog 32", 2
    ),
    Workload(
        "connection-churn",
        "Open a connection and a channel, then close both; 4 clients",
        "--pattern connection-churn --producers 4",
        2,
        unit="connections",
    ),
    Workload(
        "queue-churn",
        "Declare, bind and delete an exclusive queue; 4 clients",
        "--pattern queue-churn --producers 4",
        2,
        unit="queues",
    ),
]
