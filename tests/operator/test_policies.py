"""Policies and pauses, set on queues that hold messages, and kept across a crash."""

import pytest

from harness.brokers import Plaitmq
from harness.process import HarnessError
from tests.operator.remote import JavaError
from tests.operator.steps import DURABLE, kill, now_ms
from tests.support.amqp import (
    HOUR_MS,
    channel_error,
    confirming,
    connect,
    declare,
    drain,
    get,
    publish,
    reject_next,
)
from tests.support.api import Api, refused, story
from tests.support.broker import wait_for_log


def test_delay_backs_off_and_the_limit_counts_across_restarts(amqp, api, channel, restart):
    publish(channel, declare(channel, "orders.eu"), ["job"], **DURABLE)
    rules = {"redelivery_delay": "10m", "redelivery_backoff": 3, "redelivery_max_delay": "45m"}
    api.policy(
        "patient", queues="orders.*", redelivery_limit=3, dead_letter_queue="errors", **rules
    )
    for failures, minutes in (1, 10), (2, 30), (3, 45):
        reject_next(amqp(), "orders.eu", requeue=True)
        api.expect("orders.eu", job="delayed")
        # Its answer comes only when all before it is on disk.
        api.create(f"barrier{failures}")
        restart()
        message = api.expect("orders.eu", job="delayed")["job"]
        assert message["failures"] == failures
        assert f"in {minutes - 1} min" in message["why"]
        api.act("release", message)
    reject_next(amqp(), "orders.eu", requeue=True)
    [letter] = api.dead_letters(1)
    assert (letter["place"]["name"], letter["dead_letter"]["attempts"]) == ("errors", 4)
    assert story(letter) == ["returned"] * 4 + ["died"]


def test_redelivery_delay_ends_by_itself(api, channel):
    api.policy("brief", queues="work", redelivery_delay="300ms")
    publish(channel, declare(channel, "work"), ["job"])
    start_ms = now_ms()
    reject_next(channel, "work", requeue=True)
    assert get(channel, "work").method.redelivered
    assert now_ms() - start_ms >= 290


def test_poison_ack_of_a_jms_client_is_one_attempt(api, jms):
    jms().send("work", "job")
    rules = {"redelivery_limit": 1, "redelivery_delay": "1h", "dead_letter_queue": "errors"}
    api.policy("twice", queues="work", **rules)
    consumer = jms("transacted", redeliveries=2).consume("work")
    consumer.fail(3)
    message = api.expect("work", job="delayed")["job"]
    assert (message["failures"], story(message)) == (1, ["given-up"])
    api.act("release", message)
    # The client counts on from the broker's one failure.
    consumer.fail(2)
    [letter] = api.dead_letters(1)
    assert story(letter) == ["given-up", "given-up", "died"]
    dead = jms().consume("errors").receive()
    assert dead["properties"]["JMS_BEA_DeliveryFailureReason"] == "2"


@pytest.mark.parametrize("rules", [{}, {"redelivery_delay": "10ms"}], ids=["at once", "delayed"])
def test_every_redelivery_by_the_broker_reaches_the_jms_application(api, jms, rules):
    """The client gives up unseen what has come more often than its own limit allows."""
    api.policy("patient", queues="work", redelivery_limit=3, **rules)
    jms().send("work", "job")
    assert jms("transacted", redeliveries=0).consume("work").fail(4) == ["job"] * 4
    assert api.dead_letters(1)[0]["dead_letter"]["attempts"] == 4


def test_history_follows_through_death_retry_and_restart(amqp, api, channel, restart):
    kill(channel, "work", "job")
    api.dead_letters(1)
    api.job("retry", all=True)
    [before] = api.messages("work")
    restart()
    assert api.messages("work")[0]["history"] == before["history"]
    assert api.get("dead-letters") == []
    reject_next(amqp(), "work")
    [letter] = api.dead_letters(1)
    groups = api.get("dead-letters")
    api.create("barrier")
    restart()
    assert api.dead_letters(1)[0]["history"] == letter["history"]
    assert story(letter) == ["rejected", "died", "retried", "rejected", "died"]
    assert api.get("dead-letters") == groups


@pytest.mark.parametrize("expiry", ["discard", "log", "redirect"])
def test_expiry_policy(api, broker, channel, expiry):
    api.policy("p", queues="work", expiry=expiry, dead_letter_queue="errors", time_to_live="50ms")
    publish(channel, declare(channel, "work"), ["stale"])
    api.expect("work")
    api.dead_letters(int(expiry == "redirect"))
    assert api.metric("dropped_total", reason="expired") == (expiry != "redirect")
    if expiry == "log":
        wait_for_log(broker, "expired", "work")


def test_most_specific_policy_wins_and_deleting_it_takes_effect(api, channel):
    api.policy("all", queues=">", delivery_delay="1h")
    api.policy("one", queues="work", delivery_delay="0s")
    publish(channel, declare(channel, "work"), ["now"])
    assert api.get("queue", name="work")["policies"] == ["all", "one"]
    api.delete("policy", name="one")
    publish(channel, "work", ["later"])
    api.expect("work", now="visible", later="delayed")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"redelivery_limit": 1}, "needs a pattern"),
        ({"queues": "a", "redelivery_limt": 1}, "redelivery-limt"),
        ({"queues": "a", "redelivery_delay": "soon"}, "soon"),
        ({"queues": "a", "redelivery_limit": -1}, "-1"),
    ],
)
def test_bad_policy_is_refused_with_its_fault(api, settings, reason):
    with refused(400, reason):
        api.policy("bad", **settings)
    assert api.get("policies") == []


@pytest.mark.parametrize("flow", ["production", "insertion"])
def test_pause_refuses_senders_across_a_restart_but_not_the_operator(amqp, api, flow, jms, restart):
    api.pause(api.create("work"), flow)
    restart()
    assert api.get("queue", name="work")["paused"] == [flow]
    with channel_error(406, "paused"):
        publish(amqp(), "work", ["refused"], **DURABLE)
    with pytest.raises(JavaError, match="paused"):
        jms().send("work", "refused")
    api.publish("work", "operator")
    api.resume("work", flow)
    jms().send("work", "client")
    assert drain(amqp(), "work") == ["operator", "client"]


def test_production_pause_refuses_a_rocketmq_sender(api, rocket):
    api.pause(api.create("orders", partitions=1), "production")
    with pytest.raises(JavaError, match="paused"):
        rocket.send("orders", "refused")
    api.resume("orders", "production")
    rocket.send("orders", "taken")
    assert api.bodies("orders") == ["taken"]


@pytest.mark.parametrize(("flow", "state"), [("production", "visible"), ("insertion", "paused")])
def test_only_an_insertion_pause_hides_work_in_flight(api, channel, flow, jms, state):
    sender = jms("transacted")
    sender.send("work", "committed")
    api.expect("work", committed="send transaction")
    api.pause("work", flow)
    sender.commit()
    assert api.bodies("work", state=state) == ["committed"]
    api.resume("work", flow)
    assert get(channel, "work").body == "committed"


def test_consumption_pause_survives_a_restart_and_lets_the_operator_move(amqp, api, restart):
    api.publish(api.create("work"), "stays", "goes")
    api.pause("work")
    restart()
    messages = api.expect("work", stays="paused", goes="paused")
    channel = amqp()
    assert drain(channel, "work") == []
    api.act("move", messages["goes"], to={"name": api.create("other")})
    api.resume("work")
    assert (drain(channel, "work"), drain(channel, "other")) == (["stays"], ["goes"])


def test_pause_by_a_policy_names_it_and_ends_with_it(api):
    api.publish(api.create("work"), "job")
    api.policy("freeze", queues=">", pause=["consumption"])
    assert "policy freeze" in api.expect("work", job="paused")["job"]["why"]
    with refused(409, "freeze"):
        api.resume("work")
    api.delete("policy", name="freeze")
    api.expect("work", job="visible")


def test_delivery_time_survives_a_restart(api, channel, restart):
    headers = {"x-delivery-time": now_ms() + HOUR_MS}
    publish(channel, declare(channel, "work"), ["later"], headers=headers, **DURABLE)
    due = api.messages("work")[0]["why"].partition(", in ")[0]
    restart()
    assert api.expect("work", later="delayed")["later"]["why"].startswith(due)


POLICY_FILE = """[[policy]]
name = "orders"
queues = "orders.>"
redelivery-limit = 0
dead-letter-queue = "échecs"
"""


@pytest.mark.parametrize(
    "text", [POLICY_FILE, "\ufeff" + POLICY_FILE.replace("\n", "\r\n")], ids=["plain", "Windows"]
)
def test_policy_of_the_file_applies_and_cannot_be_changed(text, tmp_path):
    (tmp_path / "file").write_bytes(text.encode())
    flags = ["--config", str(tmp_path / "file")]
    with Plaitmq(tmp_path / "broker", flags) as broker, connect(broker) as connection:
        api, channel = Api(broker), confirming(connection)
        publish(channel, declare(channel, "orders.eu"), ["job"])
        reject_next(channel, "orders.eu", requeue=True)
        assert api.dead_letters(1)[0]["place"]["name"] == "échecs"
        with refused(400, "configuration file"):
            api.policy("orders", queues=">")
        with refused(409, "configuration file"):
            api.delete("policy", name="orders")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('max-length = "3"', "line 6"),
        ("redelivery_delay = '1s'", "redelivery-delay"),
        ("redelivery-delay = 5000", "line 6"),
        ("redelivery-backoff = 2", "needs a redelivery-delay"),
    ],
)
def test_bad_policy_in_the_file_stops_the_start_with_its_fault(line, reason, tmp_path):
    (tmp_path / "file").write_text(POLICY_FILE + line, "utf-8")
    broker = Plaitmq(tmp_path / "broker", ["--config", str(tmp_path / "file")])
    with pytest.raises(HarnessError, match=reason), broker:
        pass
