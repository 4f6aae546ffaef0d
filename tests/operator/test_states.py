"""Each state, reached by an ordinary client of each protocol in which it can occur."""

from contextlib import closing

from tests.operator.steps import DURABLE, now_ms
from tests.support.amqp import HOUR_MS, Consumer, declare, get, publish, reject_next, send
from tests.support.api import eventually
from tests.support.java import JavaClient

# By body: its states, part of its sentence, and its remedy.
QUEUE_STATES = {
    "held": ("receive ordered", "held by", "release"),
    "behind": ("ordered", "behind message", None),
    "taken": ("receive transaction", "received by", None),
    "uncommitted": ("send transaction", "commit or rollback", None),
    "later": ("delayed", "due at 20", "release"),
    "spent": ("redelivery-count-exceeded", "redelivery limit", "retry"),
    "stale": ("expired", "expired", "retry"),
    "waiting": ("visible", "no consumer", None),
}


def check(api, cli, name, expected):
    """The API, the command line and the counters all show what is expected."""
    api.expect(name, **{body: state for body, (state, *_) in expected.items()})
    listed = cli.json("messages", name)
    assert sorted(each["body"] for each in listed) == sorted(expected)
    counts = {}
    for message in listed:
        state, phrase, remedy = expected[message["body"]]
        assert (message["state"], message["remedy"]) == (state.split(), remedy)
        assert phrase in message["why"]
        for word in message["state"]:
            counts[word] = counts.get(word, 0) + 1
    queue = api.get("queue", name=name)
    assert (queue["states"], queue["messages"]) == (counts, len(listed))
    for word, count in counts.items():
        assert api.metric("messages", queue=name, state=word) == count
        assert len(api.messages(name, state=word)) == count


def only(*bodies):
    return {body: QUEUE_STATES[body] for body in bodies}


def test_amqp_messages(api, amqp, channel, cli):
    declare(channel, "work", dead_letter_exchange="missing")
    publish(channel, "work", ["spent"], headers={"x-redelivery-limit": 0})
    reject_next(channel, "work", requeue=True)
    publish(channel, "work", ["held", "behind"], headers={"x-unit-of-order": "unit"})
    get(amqp(), "work")
    publish(channel, "work", ["taken"])
    transacted = amqp(confirm=False)
    transacted.tx_select()
    transacted.basic_ack(get(transacted, "work").tag)
    publish(transacted, "work", ["uncommitted"])
    publish(channel, "work", ["later"], headers={"x-delivery-time": now_ms() + HOUR_MS})
    publish(channel, "work", ["stale"], expiration="1")
    publish(channel, "work", ["waiting"])
    check(api, cli, "work", QUEUE_STATES)

    transacted.tx_commit()
    assert api.bodies("work", state="transaction") == []
    assert api.bodies("work", selector="JMS_BEA_State = 'visible'") == ["waiting", "uncommitted"]


def test_jms_messages(api, cli, jms):
    producer, transacted = jms(), jms("transacted", prefetch=0)
    producer.send("work", "held", "behind", JMS_BEA_UnitOfOrder="unit")
    jms(prefetch=0).consume("work").receive()
    producer.send("work", "taken")
    transacted.consume("work").receive()
    transacted.send("work", "uncommitted")
    producer.send("work", "later", JMS_BEA_DeliveryTime=now_ms() + HOUR_MS)
    check(api, cli, "work", only("held", "behind", "taken", "uncommitted", "later"))

    producer.send("failing", "spent", JMS_BEA_RedeliveryLimit=1)
    assert jms("transacted").consume("failing").fail(2) == ["spent", "spent"]
    producer.send("idle", "stale", ttl_ms=200)
    producer.send("idle", "waiting")
    # In a dead-letter queue a message can be consumed again, and its cause tells the rest.
    causes = {each["body"]: each["dead_letter"]["cause"] for each in api.dead_letters(2)}
    assert causes == {"spent": "delivery-limit", "stale": "expired"}
    api.expect("ActiveMQ.DLQ", spent="visible", stale="visible")
    check(api, cli, "idle", only("waiting"))


def test_jms_messages_that_the_dead_letter_queue_refuses(api, cli, jms):
    api.pause(api.create("ActiveMQ.DLQ"), "insertion")
    api.policy("full", queues="ActiveMQ.DLQ", max_length=0)
    jms().send("work", "spent")
    consumer = jms("transacted").consume("work")
    consumer.fail()
    consumer.close()
    jms().send("work", "stale", ttl_ms=200)
    check(api, cli, "work", only("spent", "stale"))


def test_rocketmq_messages(api, cli, rocket, rocket_consumer):
    rocket.send("orders", "stuck")
    rocket.send("orders", "later", delay_ms=HOUR_MS)
    rocket.send("orders", "half", half=True)
    withheld = {
        "later": ("delayed", "due at 20", "release"),
        "half": ("send transaction", "half message", "transaction"),
    }
    check(api, cli, "orders", {"stuck": ("visible", "No consumer group", None), **withheld})
    consumer = rocket_consumer("orders")
    check(api, cli, "orders", {"stuck": ("receive", "pulled it", None), **withheld})

    consumer.repair()
    api.job("release", {"name": "orders", "state": "delayed"})
    [transaction] = api.get("transactions")["items"]
    api.post(f"transactions/{transaction['id']}/commit")
    consumer.expect("stuck", "later", "half")
    consumer.finish(api)
    api.expect("orders", stuck="consumed", later="consumed", half="consumed")


def test_rocketmq_message_waits_in_its_groups_retry_topic(api, rocket, rocket_consumer):
    rocket.send("orders", "bad")
    consumer = rocket_consumer("orders")
    eventually(lambda: "%RETRY%workers" in [q["name"] for q in api.get("queues")["items"]], True)
    waiting = api.expect("%RETRY%workers", bad="delayed")["bad"]
    assert consumer.instance in waiting["history"][0]["who"]
    consumer.repair()
    api.act("release", waiting)
    consumer.expect("bad")


def test_paused_queue_delivers_to_no_protocol_until_it_is_resumed(api, channel, cli, jms):
    declare(channel, "work")
    cli("pause", "work")
    publish(channel, "work", ["amqp"])
    jms().send("work", "jms")
    first, second = Consumer(channel, "work"), jms().consume("work")
    check(api, cli, "work", dict.fromkeys(["amqp", "jms"], ("paused", "by operator", "resume")))
    assert "paused" in cli("why", "work")
    cli("resume", "work")
    assert {*first.wait_for(1), second.receive()["body"]} == {"amqp", "jms"}


def test_paused_stream_delivers_nothing_until_it_is_resumed(api, cli, rocket, rocket_consumer):
    rocket.send("orders", "order")
    cli("pause", "orders")
    consumer = rocket_consumer("orders")
    eventually(lambda: list(api.messages("orders")[0]["groups"]), ["workers"])
    check(api, cli, "orders", {"order": ("paused", "by operator", "resume")})
    assert consumer.consumed() == []
    cli("resume", "orders")
    consumer.expect("order")


def test_message_group_names_its_owner(api, jms):
    jms(clientID="owner").consume("work")
    jms().send("work", "first", "second", JMSXGroupID="group")
    jms().consume("work")
    messages = api.expect("work", first="receive ordered", second="ordered")
    assert "owner" in messages["first"]["why"]
    assert f"behind message {messages['first']['id']} of its group" in messages["second"]["why"]


def test_message_for_a_delayed_exchange_is_listed_and_released(api, channel):
    channel.exchange_declare("timer", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.queue_bind(declare(channel, "work"), "timer")
    send(channel, "timer", "", "later", headers={"x-delay": HOUR_MS})
    api.act("release", api.expect("(delayed)", later="delayed")["later"])
    assert get(channel, "work").body == "later"


def test_why_follows_a_queue_from_no_consumer_to_empty(api, amqp, channel, cli, jms):
    publish(channel, declare(channel, "work"), ["a", "b"], headers={"colour": "red"}, **DURABLE)

    def expect(code, of_queue, of_message):
        assert of_queue in api.finding("work", code)["text"]
        assert of_queue in cli("why", "work")
        assert of_message in api.messages("work")[-1]["why"]

    expect("no-consumer", "2 messages waiting and no consumer", "no consumer")
    choosy = jms().consume("work", "colour = 'blue'")
    expect("no-selector-matches", "colour = 'blue'", "matched by no consumer's selector")
    choosy.close()
    consumer = Consumer(amqp(prefetch=1), "work")
    expect("at-prefetch", "1 message waiting", "at their prefetch")
    for count in 1, 2:
        consumer.wait_for(count)
        consumer.channel.basic_ack(count)
    api.expect("work")
    assert {each["severity"] for each in api.get("why", name="work")} <= {"ok"}
    assert cli("why", "work").strip()


def test_why_tells_of_the_lock_of_a_killed_orderly_consumer(api, broker, cli, rocket, tmp_path):
    rocket.send("orders", "first")
    with closing(JavaClient(broker, "rocketmq", "rocketmq-5.3", "", tmp_path)) as killed:
        killed.example("RocketListen", "orders", "workers").wait_for_lines("received ")
    api.finding("workers", "lock-of-absent-member")
    assert "can safely take the lock in" in cli("why", "workers")
    rocket.send("orders", "second")
    assert "take the lock in" in api.messages("orders")[-1]["why"]


def test_sentences_come_in_chinese_on_request(api):
    api.publish(api.create("work"), "a")
    answer = api.http("GET", "/api/v1/messages?name=work", headers={"Accept-Language": "zh-CN"})
    assert "没有消费者" in answer.text


def test_weblogic_names_select_messages_of_either_protocol(api, channel, jms):
    due_ms = now_ms() + HOUR_MS
    terms = {"JMS_BEA_UnitOfOrder": "u", "JMS_BEA_DeliveryTime": due_ms}
    terms |= {"JMS_BEA_RedeliveryLimit": 2}
    jms().send("work", "jms", **terms)
    headers = {"x-unit-of-order": "u", "x-delivery-time": due_ms, "x-redelivery-limit": 2}
    publish(channel, "work", ["amqp"], headers=headers)
    publish(channel, "work", ["plain"])
    for name, value in terms.items():
        assert api.bodies("work", selector=f"{name} = {value!r}") == ["jms", "amqp"]
    assert len(api.bodies("work", selector="JMS_BEA_Size > 0 AND JMSXDeliveryCount = 1")) == 3


def test_each_group_has_its_own_standing_which_survives_a_restart(
    api, restart, rocket, rocket_consumer
):
    rocket.send("orders", "a", tag="a")
    rocket.send("orders", "b", tag="b")
    for tag in "ab":
        consumer = rocket_consumer("orders", f"likes-{tag}", tags=tag)
        consumer.expect(tag)
        consumer.close()

    def standings():
        return [
            {group: each["state"] for group, each in message["groups"].items()}
            for message in api.messages("orders")
        ]

    expected = [
        {"likes-a": ["consumed"], "likes-b": ["filtered"]},
        {"likes-a": ["filtered"], "likes-b": ["consumed"]},
    ]
    eventually(standings, expected)
    api.create("barrier")
    restart()
    assert standings() == expected
