"""Which queue arguments are accepted, and when a second declaration is the same."""

import pytest

from tests.support.amqp import channel_error, declare, x_arguments

INVALID = [
    ("x-message-ttl", -1),
    ("x-message-ttl", "1000"),
    ("x-expires", 0),
    ("x-expires", "1000"),
    ("x-max-length", -1),
    ("x-max-length", "1"),
    ("x-max-length-bytes", -1),
    ("x-max-priority", 256),
    ("x-max-priority", -1),
    ("x-overflow", "explode"),
    ("x-dead-letter-routing-key", "without an exchange"),
    ("x-single-active-consumer", "yes"),
    ("x-queue-mode", "eager"),
    ("x-queue-type", "odd"),
]
# An argument and two of its values.
COMPARED = [
    ("x-expires", 500_000, 600_000),
    ("x-message-ttl", 5, 6),
    ("x-dead-letter-exchange", "a", "b"),
    ("x-max-length", 5, 6),
    ("x-max-length-bytes", 5, 6),
    ("x-max-priority", 5, 6),
    ("x-overflow", "drop-head", "reject-publish"),
    ("x-single-active-consumer", True, False),
    ("x-queue-mode", "lazy", "default"),
    ("x-queue-version", 2, 1),
    ("x-queue-leader-locator", "client-local", "balanced"),
]


def inequivalent(argument, queue, detail):
    subject = f"inequivalent arg '{argument}' for queue '{queue}' in vhost '/'"
    return channel_error(406, f"PRECONDITION_FAILED - {subject}: {detail}")


@pytest.mark.parametrize(("argument", "value"), INVALID)
def test_invalid_argument_is_refused(channel, name, argument, value):
    text = f"PRECONDITION_FAILED - invalid arg '{argument}' for queue '{name}' in vhost '/'"
    with channel_error(406, text):
        channel.queue_declare(name, arguments={argument: value})


def test_dead_letter_exchange_must_be_a_string(channel, name):
    text = f"invalid type 'signedint' for arg 'x-dead-letter-exchange' in queue '{name}'"
    with channel_error(406, f"PRECONDITION_FAILED - {text}"):
        declare(channel, name, dead_letter_exchange=1)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({}, "non-durable"),
        ({"durable": True, "auto_delete": True}, "auto-delete"),
        ({"durable": True, "exclusive": True}, "exclusive-owner"),
    ],
    ids=str,
)
def test_quorum_queue_must_be_lasting(channel, name, options, text):
    with channel_error(406, f"PRECONDITION_FAILED - invalid property '{text}' for queue '{name}'"):
        channel.queue_declare(name, arguments=x_arguments(queue_type="quorum"), **options)


@pytest.mark.parametrize(("argument", "current", "other"), COMPARED)
def test_redeclaring_needs_the_same_value(connection, channel, name, argument, current, other):
    for _ in range(2):
        channel.queue_declare(name, arguments={argument: current})
    with inequivalent(argument, name, f"received '{other}' but current is '{current}'".lower()):
        connection.channel().queue_declare(name, arguments={argument: other})
    with inequivalent(argument, name, "received none but current is the value"):
        connection.channel().queue_declare(name)


def test_redeclaring_cannot_add_an_argument(channel, name):
    declare(channel, name, dead_letter_exchange="")
    detail = "received the value 'k' of type 'longstr' but current is none"
    with inequivalent("x-dead-letter-routing-key", name, detail):
        declare(channel, name, dead_letter_exchange="", dead_letter_routing_key="k")


@pytest.mark.parametrize(
    ("argument", "changed", "detail"),
    [
        ("x-queue-type", {"queue_type": "classic"}, "received 'classic' but current is 'quorum'"),
        ("x-delivery-limit", {"delivery_limit": 6}, "received '6' but current is '5'"),
    ],
    ids=["type", "limit"],
)
def test_quorum_queue_compares_its_own_arguments(channel, name, argument, changed, detail):
    arguments = {"queue_type": "quorum", "delivery_limit": 5}
    declare(channel, name, **arguments)
    with inequivalent(argument, name, detail):
        declare(channel, name, **arguments | changed)


def test_unknown_arguments_and_passive_declarations_are_not_compared(channel, name):
    for number in 1, 2:
        declare(channel, name, unknown=number, max_length=1)
    channel.queue_declare(name, passive=True, arguments=x_arguments(max_length=2))


@pytest.mark.parametrize(
    "hints",
    [
        {"queue_master_locator": "client-local"},
        {"queue_type": "quorum", "quorum_initial_group_size": 3},
        {
            "queue_type": "quorum",
            "overflow": "reject-publish",
            "dead_letter_exchange": "",
            "dead_letter_strategy": "at-least-once",
        },
    ],
    ids=str,
)
def test_hints_are_accepted(channel, name, hints):
    declare(channel, name, **hints)
