import pytest

from harness.process import wait_until
from tests.support.amqp import Consumer, channel_error, connect, drain, exists, publish, ready

NO_QUEUE = "NOT_FOUND - no queue 'missing' in vhost '/'"
NO_EXCHANGE = "NOT_FOUND - no exchange 'missing' in vhost '/'"


def inequivalent(argument):
    return f"PRECONDITION_FAILED - inequivalent arg '{argument}' for "


# Each action gets a channel, and the name of both a transient queue and a direct exchange.
REFUSED = {
    "passive queue": (lambda c, _: c.queue_declare("missing", passive=True), 404, NO_QUEUE),
    "get": (lambda c, _: c.basic_get("missing"), 404, NO_QUEUE),
    "consume": (lambda c, _: Consumer(c, "missing"), 404, NO_QUEUE),
    "purge": (lambda c, _: c.queue_purge("missing"), 404, NO_QUEUE),
    "bind a queue": (lambda c, n: c.queue_bind("missing", n), 404, NO_QUEUE),
    "bind to an exchange": (lambda c, n: c.queue_bind(n, "missing"), 404, NO_EXCHANGE),
    "publish": (lambda c, _: c.basic_publish("missing", "", b""), 404, NO_EXCHANGE),
    "passive exchange": (
        lambda c, _: c.exchange_declare("missing", passive=True),
        404,
        NO_EXCHANGE,
    ),
    "reserved queue name": (lambda c, _: c.queue_declare("amq.mine"), 403, "ACCESS_REFUSED - "),
    "reserved exchange name": (lambda c, _: c.exchange_declare("amq.x"), 403, "ACCESS_REFUSED - "),
    "delete amq.direct": (lambda c, _: c.exchange_delete("amq.direct"), 403, "ACCESS_REFUSED - "),
    "bind the default exchange": (lambda c, n: c.queue_bind(n, ""), 403, "ACCESS_REFUSED - "),
    "passive default exchange": (
        lambda c, _: c.exchange_declare("", passive=True),
        403,
        "ACCESS_REFUSED - operation not permitted on the default exchange",
    ),
    "bind from the default exchange": (lambda c, n: c.exchange_bind(n, ""), 403, "default"),
    "bind into the default exchange": (lambda c, n: c.exchange_bind("", n), 403, "default"),
    "bind from nowhere": (lambda c, n: c.exchange_bind(n, "missing"), 404, NO_EXCHANGE),
    "bind into nowhere": (lambda c, n: c.exchange_bind("missing", n), 404, NO_EXCHANGE),
    "no last queue": (
        lambda c, _: c.connection.channel().basic_get(""),
        404,
        "NOT_FOUND - no previously declared queue",
    ),
    "make internal": (
        lambda c, n: c.exchange_declare(n, internal=True),
        406,
        inequivalent("internal"),
    ),
    "add an alternate": (
        lambda c, n: c.exchange_declare(n, arguments={"alternate-exchange": "other"}),
        406,
        inequivalent("alternate-exchange"),
    ),
    "make exclusive": (lambda c, n: c.queue_declare(n, exclusive=True), 405, "RESOURCE_LOCKED - "),
    "make durable": (lambda c, n: c.queue_declare(n, durable=True), 406, inequivalent("durable")),
    "make auto-delete": (
        lambda c, n: c.queue_declare(n, auto_delete=True),
        406,
        inequivalent("auto_delete"),
    ),
    "change type": (lambda c, n: c.exchange_declare(n, "fanout"), 406, inequivalent("type")),
    "unknown exchange type": (
        lambda c, _: c.exchange_declare("new", "odd"),
        406,
        "PRECONDITION_FAILED - unknown exchange type 'odd'",
    ),
}


@pytest.mark.parametrize(("action", "code", "text"), REFUSED.values(), ids=REFUSED)
def test_refusal_closes_only_the_channel(connection, channel, queue, action, code, text):
    channel.exchange_declare(queue)
    with channel_error(code, text):
        action(channel, queue)
    assert ready(connection.channel(), queue) == 0


def test_repeats_and_removals_of_nothing_succeed(channel, queue):
    channel.queue_declare(queue, arguments={"x-queue-type": "classic", "x-unknown": 1})
    for kind in "direct", "fanout", "topic", "headers":
        channel.exchange_declare(f"amq.{kind}", kind, durable=True)
    channel.exchange_declare("amq.match", "headers", durable=True)
    channel.exchange_unbind("amq.fanout", "amq.direct", "never bound")
    channel.queue_unbind(queue, "amq.direct", "never bound")
    channel.exchange_delete("missing")
    assert channel.queue_delete("missing").method.message_count == 0


def test_server_names_a_queue_and_the_empty_name_then_means_it(channel):
    first, second = (channel.queue_declare("", exclusive=True).method.queue for _ in range(2))
    assert first.startswith("amq.gen-")
    assert first != second
    publish(channel, second, ["a"])
    assert drain(channel, "") == ["a"]


def test_quorum_queue_delivers(channel, name):
    channel.queue_declare(name, durable=True, arguments={"x-queue-type": "quorum"})
    publish(channel, name, "abc", delivery_mode=2)
    assert Consumer(channel, name).wait_for(3) == ["a", "b", "c"]


def test_declare_counts_ready_messages_and_consumers(channel, queue):
    publish(channel, queue, "abc")
    channel.basic_qos(prefetch_count=1)
    Consumer(channel, queue).wait_for(1)
    counts = channel.queue_declare(queue).method
    assert (counts.message_count, counts.consumer_count) == (2, 1)


def test_purge_spares_unacknowledged_messages(channel, queue):
    publish(channel, queue, "abc")
    held = channel.basic_get(queue)[0]
    assert channel.queue_purge(queue).method.message_count == 2
    channel.basic_reject(held.delivery_tag)
    assert drain(channel, queue) == ["a"]


def test_delete_counts_and_discards_messages(channel, queue):
    publish(channel, queue, "abc")
    assert channel.queue_delete(queue).method.message_count == 3
    assert channel.queue_declare(queue).method.message_count == 0


def test_conditional_deletes_refuse_what_is_in_use(connection, channel, queue):
    channel.exchange_declare(queue)
    channel.queue_bind(queue, queue)
    publish(channel, queue, "a")
    with channel_error(406, "not empty"):
        connection.channel().queue_delete(queue, if_empty=True)
    Consumer(channel, queue)
    with channel_error(406, "in use"):
        connection.channel().queue_delete(queue, if_unused=True)
    with channel_error(406, "in use"):
        connection.channel().exchange_delete(queue, if_unused=True)


def test_exclusive_queue_belongs_to_its_connection(broker, connection, channel, name):
    with connect(broker) as owner:
        with owner.channel() as first:
            first.queue_declare(name, exclusive=True)
        for use in "queue_declare", "basic_get", "queue_delete":
            with channel_error(405, "RESOURCE_LOCKED - "):
                getattr(connection.channel(), use)(name)
        publish(channel, name, "a")
        assert drain(owner.channel(), name) == ["a"]
    with channel_error(404):
        ready(channel, name)


def test_auto_delete_follows_the_last_consumer_and_cascades(connection, channel, name):
    channel.exchange_declare(name, auto_delete=True)
    channel.queue_declare(name, auto_delete=True)
    channel.queue_bind(name, name)
    first, last = Consumer(channel, name), Consumer(channel, name)
    channel.basic_cancel(first.tag)
    assert channel.queue_declare(name, passive=True).method.consumer_count == 1
    channel.basic_cancel(last.tag)
    for kind in "queue", "exchange":
        wait_until(lambda kind=kind: not exists(connection, kind, name), f"the {kind} to go")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("queue", {"durable": False}),
        ("queue", {"durable": True, "exclusive": True}),
        pytest.param(
            "exchange",
            {"durable": False},
            marks=pytest.mark.plaitmq_only("RabbitMQ 4.2 stores every exchange"),
        ),
    ],
    ids=str,
)
def test_transient_definition_is_gone_after_a_crash(broker, channel, name, kind, options):
    getattr(channel, f"{kind}_declare")(name, **options)
    broker.kill()
    broker.start()
    with connect(broker) as connection:
        assert not exists(connection, kind, name)


def test_durable_definitions_and_their_removal_survive_a_crash(broker, channel, name):
    deleted = f"{name}-deleted"
    for each in name, deleted:
        channel.exchange_declare(each, "topic", durable=True)
        channel.queue_declare(each, durable=True, arguments={"x-max-priority": 5})
    channel.queue_bind(name, name, "kept.*")
    channel.queue_bind(name, name, "unbound.*")
    channel.queue_unbind(name, name, "unbound.*")
    channel.queue_delete(deleted)
    channel.exchange_delete(deleted)

    broker.kill()
    broker.start()

    with connect(broker) as connection:
        for kind in "queue", "exchange":
            assert exists(connection, kind, name)
            assert not exists(connection, kind, deleted)
        channel = connection.channel()
        channel.confirm_delivery()
        channel.queue_declare(name, durable=True, arguments={"x-max-priority": 5})
        for key in "kept.a", "unbound.a":
            channel.basic_publish(name, key, key)
        assert drain(channel, name) == ["kept.a"]
