"""What users of other brokers have run into, and what happens here in its place."""

import json
from collections import defaultdict

import pytest

from harness.process import wait_until
from tests.operator.steps import DURABLE, fill, kill, now_ms
from tests.support.amqp import Consumer, declare, drain, dying_into, get, publish, reject_next, send
from tests.support.api import eventually, refused, story
from tests.support.rocketmq import QUICK_TIMERS


def test_one_retry_returns_each_dead_letter_to_its_own_queue_alone(api, channel):
    channel.exchange_declare("orders", "fanout")
    for queue in "a", "b":
        channel.queue_bind(
            declare(channel, queue, **dying_into(declare(channel, "dead"))), "orders"
        )
    channel.queue_bind(declare(channel, "bystander"), "orders")
    for number in range(6):
        send(channel, "orders", "", number)
    for number in range(6):
        failing, working = ("a", "b") if number < 3 else ("b", "a")
        reject_next(channel, failing)
        channel.basic_ack(get(channel, working).tag)
    assert len(drain(channel, "bystander")) == 6
    api.dead_letters(6)

    assert api.job("retry", all=True)["targets"] == {"a": 3, "b": 3}
    held = [drain(channel, queue) for queue in ("a", "b", "bystander", "dead")]
    assert held == [["0", "1", "2"], ["3", "4", "5"], [], []]


def test_dead_letter_shows_each_attempt_with_its_time_consumer_and_ending(api, amqp, channel):
    declare(channel, "work", **dying_into(declare(channel, "dead")))
    start_ms = now_ms()
    publish(channel, "work", ["job"])
    reject_next(amqp("alice"), "work", requeue=True)
    reject_next(amqp("bob"), "work")

    [letter] = api.dead_letters(1)
    expected = {"origin": "work", "cause": "rejected", "attempts": 2, "error": None}
    assert letter["dead_letter"].items() >= expected.items()
    assert story(letter) == ["returned", "rejected", "died"]
    first, second, death = letter["history"]
    assert "alice" in first["who"]
    assert "bob" in second["who"]
    assert start_ms - 50 <= first["time_ms"] <= second["time_ms"] <= death["time_ms"] <= now_ms()


def test_rollbacks_without_an_exception_give_a_readable_reason_and_the_raw_cause(api, jms):
    jms().send("work", "job")
    assert jms("transacted", redeliveries=2).consume("work").fail(3) == ["job"] * 3
    death = api.dead_letters(1)[0]["dead_letter"]
    assert (death["origin"], death["attempts"]) == ("work", 3)
    assert death["reason"] == "it failed more often than the redelivery limit allows"
    assert "RedeliveryPolicy" in death["error"]


def test_two_deaths_and_the_retry_between_are_one_history(api, channel):
    kill(channel, "work", "job")
    [first] = api.dead_letters(1)
    api.job("retry", all=True)
    reject_next(channel, "work")
    [second] = api.dead_letters(1)
    assert story(second) == ["rejected", "died", "retried", "rejected", "died"]
    assert second["handle"] == first["handle"]
    assert "operator" in second["history"][2]["who"]


@pytest.mark.parametrize("flags", [QUICK_TIMERS], ids=["quick"])
def test_rocketmq_dead_letter_is_listed_opened_exported_and_resent(api, rocket, rocket_consumer):
    rocket.send("orders", "bad")
    consumer, other = rocket_consumer("orders", retries=1), rocket_consumer("orders", "auditors")
    other.repair()
    [letter] = api.dead_letters(1)
    [group] = api.get("dead-letters")
    assert (group["origin"], group["origin_kind"], group["topic"]) == ("workers", "group", "orders")

    [opened] = api.messages("%DLQ%workers", ids=letter["id"])
    assert (opened["body"], opened["state"]) == ("bad", ["redelivery-count-exceeded"])
    assert opened["dead_letter"]["attempts"] == 2
    assert json.loads(api.text("GET", "messages/export", dead_letters=True))["body"] == "bad"

    consumer.repair()
    assert api.job("retry", all=True)["done"] == 1
    consumer.expect("bad")
    other.expect("bad")
    assert api.bodies("orders") == ["bad"]
    api.dead_letters(0)


def test_retry_of_a_selection_names_the_message_that_has_gone(api, channel):
    kill(channel, "work", *"abcde")
    letters = api.dead_letters(5)
    api.act("delete", letters[2])
    job = api.act("retry", *letters)
    assert (job["done"], job["skipped"]) == (4, 1)
    [skipped] = job["skipped_messages"]
    assert (skipped["id"], skipped["reason"]) == (letters[2]["id"], "it is no longer there")
    assert drain(channel, "work") == [*"abde"]


@pytest.mark.parametrize("action", ["move", "copy", "retry"])
@pytest.mark.parametrize("target", ["", "missing", "(delayed)"])
def test_missing_target_is_refused_and_the_source_untouched(api, channel, action, target):
    kill(channel, "work", "a", "b")
    before = api.dead_letters(2)
    with refused(404):
        api.job(action, {"name": "dead"}, all=True, to={"name": target})
    assert api.messages("dead") == before
    assert [queue["name"] for queue in api.get("queues")["items"]] == ["dead", "work"]


def test_search_finds_the_last_of_50000_and_changes_nothing(api, channel):
    fill(api, "deep", 50_000, {"body": "a Needle here", "properties": {"customer": 42}})
    before = api.get("messages", name="deep")
    # An operator who gives up midway.
    next(api.pages("deep", text="no such text"))

    for choice in {"text": "needle"}, {"selector": "customer = 42"}:
        pages = list(api.pages("deep", **choice))
        assert [each["body"] for page in pages for each in page["messages"]] == ["a Needle here"]
        assert sum(page["scanned"] for page in pages) == pages[-1]["total"] == 50_000
    assert api.get("messages", name="deep") == before
    assert api.get("queue", name="deep")["states"] == {"visible": 50_000}
    first = get(channel, "deep")
    assert (first.body, first.method.redelivered) == ("0", False)


def test_100000_are_browsed_to_the_end_by_a_client_and_by_the_api(api, broker, jms):
    fill(api, "deep", 100_000, {"body": "99999"})
    memory = broker.anonymous_memory()
    bodies = (each["body"] for page in api.pages("deep", limit=1000) for each in page["messages"])
    assert list(map(int, bodies)) == list(range(100_000))
    assert jms(prefetch=1000).browse(name="deep") == 100_000
    assert broker.anonymous_memory() < memory + (64 << 20)


def test_messages_of_a_hung_consumer_name_it_and_can_be_released(api, amqp, channel):
    bodies = [f"m{number}" for number in range(20)]
    publish(channel, declare(channel, "work"), bodies)
    hung = Consumer(amqp("sleeper", prefetch=20), "work")
    hung.wait_for(20)
    for message in api.expect("work", **dict.fromkeys(bodies, "receive")).values():
        assert "sleeper" in message["why"]
        assert ", since 20" in message["why"]
        assert message["remedy"] == "release"

    assert api.job("release", {"name": "work", "state": "receive"})["done"] == 20
    assert drain(channel, "work") == bodies
    # It wakes up. Its acknowledgement is no error, and it gets messages again.
    hung.channel.basic_ack(hung.deliveries[-1].tag, multiple=True)
    publish(channel, "work", ["later"])
    assert hung.wait_for(21)[20:] == ["later"]


def test_keys_keep_their_order_while_consumers_come_and_go(amqp, channel):
    keys, steps = 100, 5
    declare(channel, "work")
    for step in range(steps):
        for key in range(keys):
            publish(channel, "work", [f"{key} {step}"], headers={"x-unit-of-order": f"k{key}"})
    consumers = [Consumer(amqp(prefetch=3), "work") for _ in range(4)]
    done, widths = defaultdict(list), []

    def work():
        for consumer in consumers:
            consumer.channel.connection.process_data_events(0)
        held = [{each.body.split()[0] for each in one.deliveries} for one in consumers]
        assert sum(map(len, held)) == len(set().union(*held))
        widths.append(sum(map(bool, held)))
        if len(widths) == 5:
            consumers.append(Consumer(amqp(prefetch=3), "work"))
        elif len(widths) == 10:
            consumers.pop(0).channel.connection.close()
        for consumer in consumers:
            while consumer.deliveries:
                message = consumer.deliveries.pop(0)
                key, step = message.body.split()
                done[key].append(int(step))
                consumer.channel.basic_ack(message.tag)
        return sum(map(len, done.values())) >= keys * steps

    wait_until(work, "every step")
    assert list(done.values()) == [list(range(steps))] * keys
    assert len(widths) > 10
    assert max(widths) >= 4


def test_blocker_of_a_unit_is_named_and_other_keys_flow(api, channel):
    api.policy("slow", queues="work", redelivery_delay="1h")
    declare(channel, "work", **dying_into(declare(channel, "dead")))
    for body, key in ("bad", "k1"), ("next", "k1"), ("other", "k2"):
        publish(channel, "work", [body], headers={"x-unit-of-order": key})
    assert reject_next(channel, "work", requeue=True).body == "bad"
    assert drain(channel, "work") == ["other"]
    messages = api.expect("work", bad="ordered delayed", next="ordered")
    assert f"behind message {messages['bad']['id']} " in messages["next"]["why"]

    api.act("dead-letter", messages["bad"])
    assert get(channel, "work").body == "next"
    assert api.dead_letters(1)[0]["dead_letter"]["cause"] == "operator"


def test_blocker_of_an_orderly_group_is_named_and_dead_lettered(api, rocket, rocket_consumer):
    rocket.send("orders", "bad", "next", "other")
    consumer = rocket_consumer("orders", orderly=True)
    messages = api.expect("orders", **dict.fromkeys(["bad", "next", "other"], "receive ordered"))
    assert "behind message 0:0" in messages["next"]["why"]
    for name in "workers", "orders":
        finding = api.finding(name, "blocked")
        assert finding["message"] == messages["bad"]["id"]
        assert consumer.instance in finding["text"]

    assert api.act("dead-letter", messages["next"], group="workers")["skipped"] == 1
    assert api.act("dead-letter", messages["bad"], group="workers")["done"] == 1
    assert api.dead_letters(1)[0]["body"] == "bad"
    # The Java client takes ten seconds over a reset of its offsets.
    wait_until(lambda: consumer.consumed() == ["next", "other"], "the rest", timeout=35)


def test_urgent_message_comes_next_with_a_prefetch_of_one(api, amqp, channel):
    consumer = Consumer(amqp(prefetch=1), declare(channel, "work", max_priority=10))
    publish(channel, "work", ["low"] * 100, priority=1)
    publish(channel, "work", ["high"], priority=9)
    consumer.wait_for(1)
    assert "prefetch-defeats-priority" not in api.findings("work")
    consumer.channel.basic_ack(consumer.deliveries[0].tag)
    assert consumer.wait_for(2) == ["low", "high"]


def test_unlimited_prefetch_is_said_to_defeat_priority(api, amqp, channel):
    consumer = Consumer(amqp(), declare(channel, "work", max_priority=10))
    publish(channel, "work", ["low"] * 100, priority=1)
    publish(channel, "work", ["high"], priority=9)
    assert consumer.wait_for(101)[-1] == "high"
    assert consumer.tag in api.finding("work", "prefetch-defeats-priority")["text"]


def test_others_flow_while_the_broker_delays_a_failed_message(api, jms):
    api.policy("slow", queues="work", redelivery_delay="1h")
    bodies = [f"m{number}" for number in range(10)]
    jms().send("work", *bodies)
    consumer = jms("transacted", prefetch=10).consume("work")
    assert consumer.fail() == ["m0"]
    assert [consumer.receive()["body"] for _ in range(9)] == bodies[1:]
    consumer.commit()
    assert "redelivery delay" in api.expect("work", m0="delayed")["m0"]["why"]


def test_client_that_backs_off_by_itself_is_shown_to_hold_the_others(api, jms):
    jms().send("work", *"abcdefghij")
    delay = {"redeliveryPolicy.initialRedeliveryDelay": 3_600_000}
    jms("transacted", prefetch=10, redeliveries=5, clientID="backer", **delay).consume(
        "work"
    ).fail()
    for message in api.expect("work", **dict.fromkeys("abcdefghij", "receive")).values():
        assert "backer" in message["why"]


def test_members_with_different_tags_are_named_and_skips_counted(api, rocket, rocket_consumer):
    api.create("orders", partitions=4)
    members = [rocket_consumer("orders", tags=tag) for tag in "ab"]
    text = api.finding("workers", "different-subscriptions")["text"]
    assert all(member.instance in text for member in members)
    for tag in "ab":
        rocket.send("orders", tag, tag=tag)

    def received_or_reported():
        received = {body for member in members for body in member.consumed()}
        return len(received) == 2 or (received and "skipped" in api.findings("workers"))

    wait_until(received_or_reported, "each message to be accounted for", timeout=15)


def test_filtered_message_stays_filtered_and_is_no_lag(api, rocket, rocket_consumer):
    rocket.send("orders", "unwanted", tag="a")
    rocket.send("orders", "wanted", tag="b")
    first = rocket_consumer("orders", tags="b")
    first.expect("wanted")
    first.finish(api)
    api.expect("orders", unwanted="filtered", wanted="consumed")
    rocket.send("orders", "later", tag="a")
    assert api.get("group", name="workers")["lag"] == 0

    second = rocket_consumer("orders", tags="a")
    second.expect("later")
    second.finish(api)
    api.expect("orders", unwanted="filtered", wanted="consumed", later="consumed")


def test_disk_use_is_shown_for_each_destination(api, channel):
    """That it returns to the live bytes is in storage/test_disk_use.py."""
    kill(channel, "work", "x" * 1000)
    publish(channel, "work", ["x" * 100_000] * 20, **DURABLE)

    def kilobytes():
        return {each["name"]: each["bytes"] // 1000 for each in api.get("queues")["items"]}

    assert kilobytes() == {"dead": 1, "work": pytest.approx(2000, rel=0.01)}
    assert api.get("overview")["disk"]["live_bytes"] >= 2_000_000
    drain(channel, "work")
    eventually(kilobytes, {"dead": 1, "work": 0})


def test_first_send_to_a_new_topic_works_and_shows(api, rocket):
    """The same through a forwarded port is in rocketmq/test_advertise.py."""
    rocket.send("brand-new", "first")
    assert "No consumer group" in api.expect("brand-new", first="visible")["first"]["why"]
