from datetime import UTC, datetime, timedelta

import pytest

from tests.support.amqp import (
    HOUR_MS,
    after_crash,
    bound,
    crash_during,
    deaths,
    declare,
    drain,
    dying_into,
    get,
    publish,
    ready,
    reject_next,
    send,
    wait_for_ready,
)


def summary(which, queue, reason, exchange):
    fields = {"queue": queue, "reason": reason, "exchange": exchange}
    return {f"x-{which}-death-{field}": value for field, value in fields.items()}


@pytest.mark.parametrize("expiration", [None, str(HOUR_MS)])
def test_dead_letter_records_exactly_how_it_died(channel, name, dead, expiration):
    channel.queue_bind(declare(channel, name, **dying_into(dead)), "amq.direct", name)
    kept = {"message_id": "m", "priority": 3, "delivery_mode": 2}
    send(channel, "amq.direct", name, "a", headers={"mine": 1}, expiration=expiration, **kept)
    reject_next(channel, name, requeue=True)
    reject_next(channel, name)

    message = get(channel, dead)
    method = message.method
    assert (method.exchange, method.routing_key, method.redelivered) == ("", dead, False)
    assert abs(message.headers["x-death"][0].pop("time") - datetime.now(UTC)) < timedelta(minutes=1)
    death = {
        "count": 1,
        "reason": "rejected",
        "queue": name,
        "exchange": "amq.direct",
        "routing-keys": [name],
        **({"original-expiration": expiration} if expiration else {}),
    }
    headers = {
        "mine": 1,
        "x-death": [death],
        **summary("first", name, "rejected", "amq.direct"),
        **summary("last", name, "rejected", "amq.direct"),
    }
    present = {key: value for key, value in vars(message.properties).items() if value is not None}
    assert (message.body, present) == ("a", {**kept, "headers": headers})


def test_without_a_key_of_its_own_a_dead_letter_keeps_every_original_key(channel, name):
    channel.exchange_declare(name)
    targets = [bound(channel, f"{name}-{key}", name, key) for key in (name, "copy", "blind")]
    declare(channel, name, dead_letter_exchange=name)
    send(channel, "", name, headers={"CC": ["copy"], "BCC": ["blind"]})
    reject_next(channel, name)
    for target in targets:
        message = get(channel, target)
        assert (message.method.exchange, message.method.routing_key) == (name, name)
        assert message.headers["x-death"][0]["routing-keys"] == [name, "copy"]
        assert (message.headers["CC"], message.headers.get("BCC")) == (["copy"], None)


def test_dead_letter_key_replaces_every_original_key(channel, name, dead):
    copy = declare(channel, f"{name}-copy")
    send(channel, "", declare(channel, name, **dying_into(dead)), "a", headers={"CC": [copy]})
    reject_next(channel, name)
    assert get(channel, dead).method.routing_key == dead
    assert drain(channel, copy) == ["a"]


def test_nack_of_several_keeps_their_order(channel, name, dead):
    publish(channel, declare(channel, name, **dying_into(dead)), "abc")
    tags = [get(channel, name).tag for _ in range(3)]
    channel.basic_nack(tags[-1], multiple=True, requeue=False)
    wait_for_ready(channel, dead, 3)
    assert drain(channel, dead) == ["a", "b", "c"]


@pytest.mark.parametrize("removal", ["queue_purge", "queue_delete"])
def test_removed_messages_are_not_dead_letters(channel, name, dead, removal):
    publish(channel, declare(channel, name, **dying_into(dead)), "a")
    getattr(channel, removal)(name)
    assert ready(channel, dead) == 0


def test_retry_loop_counts_up_with_the_latest_death_first(channel, name):
    wait = declare(channel, f"{name}-wait", message_ttl=10, **dying_into(name))
    publish(channel, declare(channel, name, **dying_into(wait)), "a")
    reject_next(channel, name)
    for count in 1, 2, 3:
        message = reject_next(channel, name)
        assert deaths(message) == [(wait, "expired", count), (name, "rejected", count)]
    expected = summary("first", name, "rejected", "") | summary("last", wait, "expired", "")
    assert expected.items() <= message.headers.items()


@pytest.mark.plaitmq_only("RabbitMQ 4 restarts the x-death count of a republished message")
def test_count_goes_on_in_a_republished_message(channel, name, dead):
    declare(channel, name, **dying_into(dead))
    headers = None
    for count in 1, 2, 3:
        publish(channel, name, "a", headers=headers)
        reject_next(channel, name)
        message = get(channel, dead)
        assert deaths(message) == [(name, "rejected", count)]
        headers = message.headers


def test_cycle_without_a_rejection_is_cut_for_the_repeated_queue_only(channel, name):
    channel.exchange_declare(name, "fanout")
    witness = bound(channel, f"{name}-witness", name)
    second = declare(channel, f"{name}-second", message_ttl=10, dead_letter_exchange=name)
    channel.queue_bind(declare(channel, name, message_ttl=10, **dying_into(second)), name)
    # A copy that went round again would reach the witness before the next message does.
    for body in "abc":
        publish(channel, name, body)
        message = get(channel, witness)
        assert message.body == body
        assert deaths(message) == [(second, "expired", 1), (name, "expired", 1)]
    assert [ready(channel, each) for each in (name, second, witness)] == [0, 0, 0]


def test_full_queue_that_dead_letters_into_itself_settles(channel, name):
    publish(channel, declare(channel, name, max_length=1, **dying_into(name)), "abc")
    assert drain(channel, name) == ["c"]


def test_dead_letter_takes_the_alternate_exchange(channel, name, dead):
    channel.exchange_declare(dead, "fanout")
    channel.queue_bind(dead, dead)
    channel.exchange_declare(name, arguments={"alternate-exchange": dead})
    publish(channel, declare(channel, name, dead_letter_exchange=name), "a")
    reject_next(channel, name)
    assert get(channel, dead).body == "a"


def test_history_and_settings_survive_a_restart(broker, channel, name, dead):
    declare(channel, name, max_length=1, **dying_into(dead))
    publish(channel, name, "ab", delivery_mode=2)
    before = get(channel, dead)
    broker.stop()
    with after_crash(broker) as channel:
        after = get(channel, dead)
        assert (after.body, vars(after.properties)) == ("a", vars(before.properties))
        assert (after.method.exchange, after.method.routing_key) == ("", dead)
        publish(channel, name, "c")
        assert get(channel, dead).body == "b"


@pytest.mark.plaitmq_only("a crash of RabbitMQ can lose or repeat a dead letter")
def test_dead_lettering_is_atomic_across_a_crash_under_load(broker, channel, name):
    ping, pong = f"{name}-ping", f"{name}-pong"
    declare(channel, ping, **dying_into(pong))
    declare(channel, pong, **dying_into(ping))
    publish(channel, ping, range(500), delivery_mode=2)

    def reject_all(channel):
        channel.basic_consume(
            pong, lambda _, method, *__: channel.basic_reject(method.delivery_tag, False)
        )
        for method, _, _ in channel.consume(ping):
            yield channel.basic_reject(method.delivery_tag, requeue=False)

    crash_during(broker, reject_all, steps=2000)
    with after_crash(broker) as channel:
        assert sorted(map(int, drain(channel, ping) + drain(channel, pong))) == list(range(500))
