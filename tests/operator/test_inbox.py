"""The dead-letter inbox, and repair from it."""

import gzip

import pika
import pytest

from tests.operator.steps import DURABLE, fill, kill, now_ms
from tests.support.amqp import Consumer, declare, drain, dying_into, get, publish, reject_next, send
from tests.support.api import eventually, refused, story


def test_one_inbox_and_one_retry_serve_every_protocol(api, channel, jms, rocket, rocket_consumer):
    start_ms = now_ms()
    kill(channel, "amqp", "a1", "a2")
    publish(channel, declare(channel, "lonely", delivery_limit=0), ["p1"])
    reject_next(channel, "lonely", requeue=True)
    jms().send("jms", "j1")
    jms_consumer = jms("transacted").consume("jms")
    jms_consumer.fail()
    rocket.send("orders", "bad")
    consumer = rocket_consumer("orders", retries=0)
    api.dead_letters(5)

    groups = {each["origin"]: each for each in api.get("dead-letters")}
    assert {
        origin: (each["cause"], each["count"], each["parked"], each["held_in"][0]["name"])
        for origin, each in groups.items()
    } == {
        "amqp": ("rejected", 2, 0, "dead"),
        "lonely": ("delivery-limit", 1, 1, "lonely"),
        "jms": ("delivery-limit", 1, 0, "ActiveMQ.DLQ"),
        "workers": ("delivery-limit", 1, 0, "%DLQ%workers"),
    }
    assert all(start_ms - 50 <= g["first_ms"] <= g["last_ms"] <= now_ms() for g in groups.values())
    assert api.get("overview")["dead_letters"] == 5

    consumer.repair()
    assert api.job("retry", {"dead_letter_group": groups["amqp"]["id"]})["targets"] == {"amqp": 2}
    api.dead_letters(3)
    assert api.job("retry", all=True)["done"] == 3
    assert (drain(channel, "amqp"), drain(channel, "lonely")) == (["a1", "a2"], ["p1"])
    # The same consumer, which suppresses ids that it has seen.
    again = jms_consumer.receive()
    assert (again["body"], again["destination"]) == ("j1", "queue://jms")
    assert "dlqDeliveryFailureCause" not in again["properties"]
    consumer.expect("bad")
    assert api.get("dead-letters") == []


def test_topic_message_returns_to_the_one_subscription_where_it_failed(api, channel, jms):
    channel.queue_bind(declare(channel, "amqp"), "amq.topic", "news")
    failing = jms("transacted", clientID="failing").consume("topic://news")
    working = jms("transacted", clientID="working").consume("topic://news")
    jms().send("topic://news", "item")
    failing.fail()
    api.dead_letters(1)
    api.job("retry", all=True)
    jms().send("topic://news", "end")
    for subscriber in failing, working:
        received = [subscriber.receive(), subscriber.commit(), subscriber.receive()][::2]
        assert [each["body"] for each in received] == ["item", "end"]
        assert received[0]["destination"] == "topic://news"
    assert drain(channel, "amqp") == ["item", "end"]


def test_retried_message_does_not_expire_again(api, jms):
    jms().send("work", "stale", ttl_ms=200)
    api.dead_letters(1)
    api.job("retry", all=True)
    assert jms().consume("work").receive()["body"] == "stale"


def test_queue_that_serves_as_a_timer_is_left_out(api, channel):
    declare(channel, "timer", message_ttl=1, **dying_into(declare(channel, "work")))
    publish(channel, "timer", ["task"])
    api.expect("work", task="visible")
    assert api.get("dead-letters") == []
    assert api.job("retry", all=True)["done"] == 0


def test_message_that_expires_in_a_queue_with_a_consumer_is_listed(amqp, api, channel):
    declare(channel, "work", **dying_into(declare(channel, "dead")))
    Consumer(amqp(prefetch=1), "work")
    publish(channel, "work", ["held"])
    publish(channel, "work", ["stale"], expiration="1")
    assert api.dead_letters(1)[0]["dead_letter"]["cause"] == "expired"


def test_preview_tells_the_outcome_and_held_messages_are_skipped(amqp, api, channel):
    kill(channel, "work", "held", "free")
    before = api.dead_letters(2)
    get(amqp(), "dead")
    for preview in True, False:
        assert api.bodies("work") == []
        job = api.job("retry", all=True, preview=preview)
        assert job["targets"] == {"work": 1}
        skipped = [(each["id"], each["reason"]) for each in job["skipped_messages"]]
        assert skipped == [(before[0]["id"], "a consumer holds it")]
    assert (api.bodies("work"), api.bodies("dead")) == (["free"], ["held"])


def test_slow_retry_shows_progress_and_can_be_cancelled(api, channel):
    kill(channel, "work", *"abc")
    api.dead_letters(3)
    path = f"jobs/{api.post('jobs', {'action': 'retry', 'all': True, 'rate': 0.01})['id']}"
    eventually(lambda: api.get(path)["done"], 1)
    job = api.get(path, wait_ms=300)
    assert (job["status"], job["done"], job["total"]) == ("running", 1, 3)
    assert api.delete(path)["status"] == "cancelled"
    assert (api.bodies("work"), api.bodies("dead")) == (["a"], ["b", "c"])


def test_retry_ends_although_its_messages_die_again(api, channel):
    kill(channel, "work", *"abcde")
    api.dead_letters(5)
    job = api.post("jobs", {"action": "retry", "all": True, "rate": 20})
    for _ in range(5):
        reject_next(channel, "work")
    job = api.get(f"jobs/{job['id']}", wait_ms=20_000)
    assert (job["status"], job["done"]) == ("done", 5)
    assert all(story(each).count("retried") == 1 for each in api.dead_letters(5))


def test_retry_of_everything_must_be_meant(api, channel):
    kill(channel, "work", "job")
    for choice in {}, {"selector": " "}, {"text": ""}, {"ids": "", "name": "dead"}:
        with refused(400):
            api.job("retry", choice)
    api.dead_letters(1)


def test_dead_letter_whose_queue_is_gone_needs_a_target(api, channel):
    kill(channel, "work", "job")
    api.dead_letters(1)
    channel.queue_delete("work")
    [skipped] = api.job("retry", all=True)["skipped_messages"]
    assert "choose a target" in skipped["reason"]
    api.job("retry", all=True, to={"name": declare(channel, "other")})
    assert drain(channel, "other") == ["job"]


def test_retry_into_a_full_queue_loses_nothing(api, channel):
    kill(channel, "work", "a", "b")
    api.dead_letters(2)
    api.policy("small", queues="work", pending_limit=1)
    assert api.job("retry", all=True)["skipped"] == 1
    assert (api.bodies("work"), api.bodies("dead")) == (["a"], ["b"])


def edit(api, **changes):
    [letter] = api.dead_letters(1)
    return api.post("dead-letters/edit", {"place": letter["place"], "id": letter["id"], **changes})


CHANGES = {"body": "fixed 订单", "properties": {"region": "eu", "wrong": None}}


def test_edit_and_retry_for_amqp(api, channel):
    kill(channel, "work", "typo", headers={"wrong": 1, "kept": 2}, correlation_id="c")
    assert edit(api, **CHANGES)["name"] == "work"
    assert story(api.messages("work")[0])[-2:] == ["edited", "retried"]
    message = get(channel, "work")
    assert (message.body, message.properties.correlation_id) == (CHANGES["body"], "c")
    assert [message.headers.get(key) for key in ("region", "wrong", "kept")] == ["eu", None, 2]
    assert api.bodies("dead") == []


def test_edit_and_retry_for_jms(api, jms):
    jms().send("work", "typo", wrong=1, kept=2)
    consumer = jms("transacted").consume("work")
    consumer.fail()
    edit(api, **CHANGES)
    message = consumer.receive()
    assert message["body"] == CHANGES["body"]
    assert [message["properties"].get(key) for key in ("region", "wrong", "kept")] == [
        "eu",
        None,
        "2",
    ]


def test_edit_and_retry_for_rocketmq(api, rocket, rocket_consumer):
    rocket.send("orders", "bad", tag="a")
    consumer = rocket_consumer("orders", tags="a", retries=0)
    edit(api, **CHANGES)
    consumer.expect(CHANGES["body"])


@pytest.mark.parametrize("compressed", ["false", "true"])
def test_jms_bodies_are_readable(api, jms, compressed):
    jms(useCompression=compressed).send("work", "text", {"sku": "A1", "count": 3}, ["x", 7])
    text, entries, items = api.messages("work")
    assert (text["body"], entries["body"]) == ("text", {"sku": "A1", "count": 3})
    assert items["body_type"] == "java-object"
    assert '"x", 7' in items["summary"]


def test_compressed_binary_and_damaged_bodies_are_listed(api, channel, rocket):
    declare(channel, "work")
    zipped = pika.BasicProperties(content_encoding="gzip")
    channel.basic_publish("", "work", gzip.compress(b'{"a": 1}'), zipped)
    channel.basic_publish("", "work", b"not gzip", zipped)
    channel.basic_publish("", "work", b"\xac\xed\x00\x05\x73\x72")
    channel.basic_publish("", "work", b"\x00\xff")
    messages = api.messages("work")
    assert [each["body_type"] for each in messages] == ["text", "unreadable", "unreadable", "bytes"]
    assert (messages[0]["body"], messages[3]["body"]) == ('{"a": 1}', {"base64": "AP8="})
    # The client compresses what is over 4 KiB.
    rocket.send("orders", "order " * 1000)
    assert api.bodies("orders") == ["order " * 1000]


def test_poison_does_not_take_those_prefetched_with_it_along(amqp, api, channel):
    bodies = ["a", "b", "poison", "c", "d"]
    declare(channel, "work", delivery_limit=2, **dying_into(declare(channel, "dead")))
    publish(channel, "work", bodies, **DURABLE)
    done, batches = [], []

    def held():
        return api.bodies("work", state="receive")

    # A worker that acknowledges a batch only when it has got through all of it.
    while api.messages("work") and len(batches) < 20:
        consumer = Consumer(amqp(prefetch=10), "work")
        consumer.wait_for(1)
        batches.append(held())
        consumer.wait_for(len(batches[-1]))
        consumer.channel.basic_cancel(consumer.tag)
        if "poison" not in batches[-1]:
            consumer.channel.basic_ack(0, multiple=True)
            done += batches[-1]
        consumer.channel.connection.close()
        eventually(held, [])
    assert (batches[0], sorted(done)) == (bodies, [*"abcd"])
    assert ["poison"] in batches
    assert [each["body"] for each in api.dead_letters(1)] == ["poison"]


def test_crash_amid_a_retry_leaves_each_message_in_one_place(api, restart):
    count = 3000
    fill(api, "work", count, {"body": str(count - 1)})
    api.job("dead-letter", {"name": "work"}, all=True)
    eventually(lambda: len(api.bodies("ActiveMQ.DLQ", limit=1000)), count)
    job = api.post("jobs", {"action": "retry", "all": True, "rate": 1000})
    eventually(lambda: api.get(f"jobs/{job['id']}")["done"] > 500, True)
    restart()
    both = api.bodies("work", limit=1000) + api.bodies("ActiveMQ.DLQ", limit=1000)
    assert list(map(int, both)) == list(range(count))
    api.job("retry", all=True)
    assert api.bodies("work", limit=1000) == both


def test_parked_message_outlives_its_queue_and_a_restart(amqp, api, channel, restart):
    publish(channel, declare(channel, "work", delivery_limit=0), ["job"], **DURABLE)
    reject_next(channel, "work", requeue=True)
    channel.queue_delete("work")
    restart()
    api.expect("work", job="redelivery-count-exceeded")
    assert api.job("retry", all=True)["skipped"] == 1
    channel = amqp()
    declare(channel, "work")
    assert api.job("retry", all=True)["done"] == 1
    assert drain(channel, "work") == ["job"]


def test_dead_letter_that_its_reader_consumes_leaves_the_inbox(api, jms):
    jms().send("work", "job")
    jms("transacted").consume("work").fail()
    api.dead_letters(1)
    reader = jms("transacted").consume("ActiveMQ.DLQ")
    reader.receive()
    reader.commit()
    assert api.get("dead-letters") == []


def test_rocketmq_message_that_dies_again_has_one_history(api, restart, rocket, rocket_consumer):
    rocket.send("orders", "bad")
    consumer = rocket_consumer("orders", retries=0)
    api.dead_letters(1)
    api.job("retry", all=True)
    [letter] = api.dead_letters(1)
    assert [each for each in story(letter) if each in ("died", "retried")] == [
        "died",
        "retried",
        "died",
    ]
    consumer.finish(api)
    api.create("barrier")
    restart()
    assert api.dead_letters(1)[0]["history"] == letter["history"]
    api.job("undo", deletion=api.job("delete", {"dead_letters": True}, all=True)["deletion"])
    api.dead_letters(1)


def test_retried_amqp_message_has_its_first_exchange_and_key(api, channel):
    declare(channel, "work", **dying_into(declare(channel, "dead")))
    channel.queue_bind("work", "amq.direct", "key")
    send(channel, "amq.direct", "key", "job")
    reject_next(channel, "work")
    api.dead_letters(1)
    api.job("retry", all=True)
    method = get(channel, "work").method
    assert (method.exchange, method.routing_key) == ("amq.direct", "key")


def test_dead_letter_that_fans_out_is_retried_once(api, channel):
    for queue in "dead", "archive":
        channel.queue_bind(declare(channel, queue), "amq.fanout")
    publish(channel, declare(channel, "work", dead_letter_exchange="amq.fanout"), ["job"])
    reject_next(channel, "work")
    for queue in "dead", "archive":
        api.expect(queue, job="visible")
    api.job("retry", all=True)
    assert drain(channel, "work") == ["job"]


def test_message_that_fails_in_another_protocol_returns_to_it(api, channel, jms):
    consumer = jms("transacted").consume("work")
    publish(channel, "work", ["job"], content_type="text/plain", message_id="m", **DURABLE)
    for _ in range(2):
        assert consumer.fail() == ["job"]
        api.dead_letters(1)
        api.job("retry", all=True)
    assert consumer.receive()["body"] == "job"
