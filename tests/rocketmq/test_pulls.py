"""Answers that the Java client acts on without showing them."""

import time

import pytest

from tests.support.broker import crash_shortly
from tests.support.rocketmq import ONE_WAY, Reply, Request, RocketWire


def outcome(response):
    offsets = (response.fields[each] for each in ("nextBeginOffset", "minOffset", "maxOffset"))
    return response.code, *map(int, offsets)


def test_held_pull_is_answered_by_the_next_message(connect, wire):
    wire.post_pull(1, hold_ms=60_000)
    # The connection serves other requests meanwhile.
    assert wire.offset(Request.MIN_OFFSET) == 0
    connect().send(b"second")
    response = wire.response()
    assert outcome(response) == (Reply.SUCCESS, 2, 0, 2)
    assert b"second" in response.body


def test_pull_is_held_for_as_long_as_it_asks(wire):
    started = time.monotonic()
    wire.post_pull(1, hold_ms=1000)
    assert outcome(wire.response()) == (Reply.NOTHING_NEW, 1, 0, 1)
    assert time.monotonic() - started >= 0.9


def test_pull_moves_past_other_tags(wire):
    wire.post_pull(0, tags="other")
    assert outcome(wire.response()) == (Reply.NOTHING_MATCHED, 1, 0, 1)


def test_pull_beyond_the_end_is_corrected(wire):
    wire.post_pull(99)
    assert outcome(wire.response()) == (Reply.OUT_OF_RANGE, 1, 0, 1)


def test_unknown_topic_has_no_route(broker, name):
    with RocketWire(broker.ports.name_server, name) as name_server:
        assert name_server.call(Request.ROUTE, topic=name).code == Reply.NO_TOPIC


def test_unknown_request_is_answered_and_the_connection_kept(wire):
    assert wire.call(9999).code == Reply.UNKNOWN_REQUEST
    assert wire.offset(Request.MAX_OFFSET) == 1


@pytest.mark.plaitmq_only("RocketMQ writes offsets every five seconds")
def test_one_way_commit_survives_a_crash(broker, connect, wire):
    wire.post(Request.COMMIT_OFFSET, flags=ONE_WAY, commitOffset=1, **wire.queue, **wire.group)
    crash_shortly(broker)
    broker.start()
    assert connect().offset(Request.READ_OFFSET) == 1
