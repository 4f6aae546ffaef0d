import pytest

from tests.support.amqp import bound, channel_error, drain, send

MESSAGES = {
    "bare": None,
    "a": {"a": 1},
    "ab": {"a": 1, "b": "two"},
    "b": {"b": "two", "other": True},
    "text": {"a": "1"},
    "ax": {"a": 1, "x-c": 3},
    "x": {"x-c": 3},
}
EVERY = " ".join(MESSAGES)


@pytest.fixture
def exchange(channel, name):
    channel.exchange_declare(name, "headers")
    return name


def matched(channel, exchange, queue):
    for body, headers in MESSAGES.items():
        send(channel, exchange, "ignored", body, headers=headers)
    return " ".join(drain(channel, queue))


@pytest.mark.parametrize(
    ("binding", "expected"),
    [
        ({"a": 1, "b": "two"}, "ab"),
        ({"x-match": "all", "a": 1}, "a ab ax"),
        ({"x-match": "any", "a": 1, "b": "two"}, "a ab b ax"),
        ({"a": "1"}, "text"),
        ({"a": None}, "a ab text ax"),
        ({"x-match": "any", "a": None, "b": "wrong"}, "a ab text ax"),
        ({"x-match": "all", "a": 1, "x-c": 3}, "a ab ax"),
        ({"x-match": "any", "b": "two", "x-c": 3}, "ab b"),
        ({"x-match": "all-with-x", "a": 1, "x-c": 3}, "ax"),
        ({"x-match": "any-with-x", "b": "two", "x-c": 3}, "ab b ax x"),
        ({}, EVERY),
        ({"x-match": "any"}, ""),
    ],
    ids=str,
)
def test_binding_matches_headers(channel, exchange, name, binding, expected):
    assert matched(channel, exchange, bound(channel, name, exchange, "", binding)) == expected


def test_bindings_differ_by_their_arguments(channel, exchange, queue):
    for binding in {"a": 1}, {"b": "two"}:
        channel.queue_bind(queue, exchange, "", binding)
    assert matched(channel, exchange, queue) == "a ab b ax"
    channel.queue_unbind(queue, exchange, "", {"a": 1})
    assert matched(channel, exchange, queue) == "ab b"


@pytest.mark.parametrize("mode", ["some", 1])
def test_unknown_match_mode_is_refused(channel, exchange, queue, mode):
    with channel_error(406, "PRECONDITION_FAILED - Invalid x-match field"):
        channel.queue_bind(queue, exchange, "", {"x-match": mode})
