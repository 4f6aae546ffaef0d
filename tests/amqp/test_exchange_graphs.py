"""Exchanges that lead to other exchanges, by a binding or as an alternate."""

import pika
import pytest

from harness.process import wait_until
from tests.support.amqp import after_crash, bound, channel_error, drain, exists, get, send


def with_alternate(channel, exchange, alternate, **options):
    channel.exchange_declare(exchange, arguments={"alternate-exchange": alternate}, **options)


@pytest.mark.parametrize(
    "edges",
    ["ab bz", "ab ac bz cz az", "ab ba bz za", "aa az"],
    ids=["chain", "diamond", "loop", "self"],
)
def test_queue_gets_one_copy_that_shows_its_origin(channel, name, edges):
    for source, destination in edges.split():
        for node in source, destination:
            channel.exchange_declare(name + node, "fanout")
        channel.exchange_bind(name + destination, name + source)
    bound(channel, name, f"{name}z")
    send(channel, f"{name}a", "key")
    method = get(channel, name).method
    assert (method.exchange, method.routing_key, method.message_count) == (f"{name}a", "key", 0)


def test_each_exchange_on_the_way_applies_its_own_rule(channel, name):
    inner = f"{name}-inner"
    channel.exchange_declare(name, "topic")
    channel.exchange_declare(inner, "headers", internal=True)
    channel.exchange_bind(inner, name, "a.*")
    bound(channel, name, inner, "", {"wanted": True})
    for key in "a.b", "b.b":
        for wanted in True, False:
            send(channel, name, key, f"{key} {wanted}", headers={"wanted": wanted})
    assert drain(channel, name) == ["a.b True"]


def test_internal_exchange_refuses_publishers(channel, name):
    channel.exchange_declare(name, internal=True)
    text = f"ACCESS_REFUSED - cannot publish to internal exchange '{name}' in vhost '/'"
    with channel_error(403, text):
        send(channel, name, "")


@pytest.mark.parametrize("removal", ["unbind", "delete the destination"])
def test_removed_binding_routes_nothing_and_frees_its_source(connection, channel, name, removal):
    source, brief = f"{name}-source", f"{name}-brief"
    channel.exchange_declare(name, "fanout")
    for each in source, brief:
        channel.exchange_declare(each, "fanout", auto_delete=each == brief)
        channel.exchange_bind(name, each)
    if removal == "unbind":
        for each in source, brief:
            channel.exchange_unbind(name, each)
    else:
        channel.exchange_delete(name)
        channel.exchange_declare(name, "fanout")
    bound(channel, name, name)
    send(channel, source, "", "a")
    assert drain(channel, name) == []
    wait_until(lambda: not exists(connection, "exchange", brief), "the auto-delete source to go")


def test_alternates_chain_and_satisfy_mandatory(channel, name):
    second, last = f"{name}-second", f"{name}-last"
    with_alternate(channel, name, second)
    with_alternate(channel, second, last)
    channel.exchange_declare(last, "fanout")
    bound(channel, name, name, "known")
    bound(channel, last, last)
    for key in "known", "unknown":
        send(channel, name, key, key, mandatory=True)
    assert drain(channel, name) == ["known"]
    method = get(channel, last).method
    assert (method.exchange, method.routing_key, method.message_count) == (name, "unknown", 0)


@pytest.mark.parametrize("loops", [False, True], ids=["missing", "loop"])
def test_alternate_that_leads_nowhere_returns_the_message(channel, name, loops):
    with_alternate(channel, name, f"{name}-other")
    if loops:
        with_alternate(channel, f"{name}-other", name)
    with pytest.raises(pika.exceptions.UnroutableError):
        send(channel, name, "", mandatory=True)


def test_matching_an_exchange_binding_rules_out_the_alternate(channel, name):
    alternate, dead_end = f"{name}-alternate", f"{name}-end"
    with_alternate(channel, name, alternate)
    for each in alternate, dead_end:
        channel.exchange_declare(each, "fanout")
    channel.exchange_bind(dead_end, name, "bound")
    bound(channel, name, alternate)
    for key in "bound", "unbound":
        send(channel, name, key, key)
    assert drain(channel, name) == ["unbound"]


def test_graph_survives_a_crash(broker, channel, name):
    alternate, last = f"{name}-alternate", f"{name}-last"
    with_alternate(channel, name, alternate, durable=True)
    channel.exchange_declare(alternate, "headers", durable=True, internal=True)
    channel.exchange_declare(last, "x-consistent-hash", durable=True)
    for number in 1, 2:
        channel.exchange_bind(last, alternate, "", {"number": number})
    channel.exchange_unbind(last, alternate, "", {"number": 2})
    bound(channel, name, last, "1")
    with after_crash(broker) as channel:
        for number in 1, 2, 3:
            send(channel, name, "", number, headers={"number": number})
        assert drain(channel, name) == ["1"]
        with channel_error(403, "internal"):
            send(channel, alternate, "")
