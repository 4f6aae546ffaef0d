"""What an operator does to messages, connections, transactions and groups."""

import pytest

from tests.operator.steps import DURABLE, kill, now_ms
from tests.support.amqp import (
    HOUR_MS,
    Consumer,
    bound,
    connection_error,
    declare,
    drain,
    get,
    publish,
    send,
)
from tests.support.api import eventually, refused, story


def test_published_message_reaches_each_protocol(api, channel, jms, rocket_consumer):
    api.create("news", partitions=1)
    bound(channel, "amqp", "amq.topic", "news")
    subscriber = jms(clientID="reader").consume("topic://news")
    draft = {"body": "订单", "properties": {"count": 3}, "headers": {"correlation_id": "c"}}
    api.post("messages", {"topic": "news", "message": draft})
    message = get(channel, "amqp")
    assert (message.body, message.headers["count"]) == ("订单", 3)
    assert message.properties.correlation_id == "c"
    received = subscriber.receive()
    assert (received["body"], received["properties"]["count"]) == ("订单", "3")
    rocket_consumer("news").expect("订单")


def test_publish_that_nothing_would_take_is_refused(api):
    for target in {"to": {"name": "missing"}}, {"exchange": "missing"}:
        with refused(404, "missing"):
            api.post("messages", {**target, "message": {"body": "lost"}})
    assert api.get("queues")["total"] == 0


def test_listing_goes_on_from_its_cursor_while_the_queue_changes(api, channel):
    publish(channel, declare(channel, "work"), range(10))
    page = api.get("messages", name="work", limit=4)
    assert [each["body"] for each in page["messages"]] == [*"0123"]
    for _ in range(5):
        channel.basic_get("work", auto_ack=True)
    publish(channel, "work", ["new"])
    assert api.bodies("work", cursor=page["next"], limit=2) == [*"56789", "new"]


def test_search_goes_on_from_its_cursor_after_a_restart(api, restart):
    api.publish(api.create("work"), "hit 1", "miss", "hit 2", "miss", "HIT 3")
    page = api.get("messages", name="work", text="hit", limit=1)
    restart()
    assert api.bodies("work", text="hit", cursor=page["next"], limit=1) == ["hit 2", "HIT 3"]


@pytest.mark.parametrize(
    "choice", [{"selector": "a ="}, {"cursor": "x"}, {"state": "lost"}, {"ids": "x"}, {"txet": "a"}]
)
def test_bad_search_is_refused(api, choice):
    with refused(400):
        api.messages(api.create("work"), **choice)


def test_move_and_copy_keep_the_message_and_survive_a_crash(amqp, api, channel, restart):
    declare(channel, "work")
    for colour in "red", "blue", "red":
        publish(channel, "work", [colour], headers={"colour": colour}, message_id="m", **DURABLE)
    red = {"name": "work", "selector": "colour = 'red'"}
    assert api.job("copy", red, to={"name": api.create("copies")})["done"] == 2
    assert api.job("move", red, to={"name": api.create("moved")})["done"] == 2
    restart()
    assert api.bodies("work") == ["blue"]
    for queue, event in ("copies", "copied"), ("moved", "moved"):
        assert [story(each) for each in api.messages(queue)] == [[event]] * 2
        message = get(amqp(), queue)
        assert (message.body, message.headers["colour"]) == ("red", "red")
        assert message.properties.message_id == "m"


def test_copy_into_the_same_queue_ends(api):
    api.publish(api.create("work"), *"abc")
    api.job("copy", {"name": "work"}, all=True, to={"name": "work"})
    assert api.bodies("work") == [*"abcabc"]


def test_moves_between_a_stream_and_a_queue(api, jms, rocket, rocket_consumer):
    rocket.send("orders", "from the stream")
    jms().send("work", "from the queue")
    api.job("move", {"name": "orders"}, all=True, to={"name": "work"})
    api.job("move", {"name": "work", "text": "queue"}, to={"name": "orders"})
    assert jms().consume("work").receive()["destination"] == "queue://work"
    assert api.bodies("work") == ["from the stream"]
    rocket_consumer("orders").expect("from the queue")


@pytest.mark.parametrize("how", ["delete", "purge", "remove"])
def test_deletion_is_undone_in_order_after_a_crash(amqp, api, channel, how, restart):
    publish(channel, declare(channel, "work"), "abc", **DURABLE)
    later = {"x-delivery-time": now_ms() + HOUR_MS}
    publish(channel, "work", ["later"], headers=later, **DURABLE)
    if how == "delete":
        api.job("delete", {"name": "work"}, all=True)
    elif how == "purge":
        api.post("queue/purge", {"name": "work"})
    else:
        api.delete("queue", name="work")
    assert api.get("overview")["pending"] == 0
    restart()
    [deletion] = api.get("deletions")
    assert (deletion["messages"], deletion["final_ms"] - deletion["time_ms"]) == (4, HOUR_MS)
    assert api.job("undo", deletion=deletion["id"])["done"] == 4
    restart()
    assert drain(amqp(), "work") == [*"abc"]
    api.expect("work", later="delayed")
    assert api.get("deletions") == []
    with refused(404):
        api.job("undo", deletion=deletion["id"])


def test_purge_and_delete_spare_what_a_consumer_holds(api, channel):
    publish(channel, declare(channel, "work"), ["held", "free"])
    get(channel, "work")
    assert api.post("queue/purge", {"name": "work"})["messages"] == 1
    assert api.job("delete", {"name": "work"}, all=True)["skipped"] == 1
    api.expect("work", held="receive")


def test_undone_dead_letter_is_in_the_inbox_again(api, channel):
    kill(channel, "work", "job")
    api.dead_letters(1)
    deletion = api.job("delete", {"dead_letters": True}, all=True)["deletion"]
    api.dead_letters(0)
    assert api.job("undo", deletion=deletion, preview=True)["done"] == 1
    api.dead_letters(0)
    api.job("undo", deletion=deletion)
    api.dead_letters(1)
    api.job("retry", all=True)
    assert drain(channel, "work") == ["job"]


def test_closing_an_amqp_connection_frees_what_it_held(amqp, api, channel):
    publish(channel, declare(channel, "work"), ["job"])
    consumer = Consumer(amqp("sleeper"), "work")
    held = api.expect("work", job="receive")["job"]
    closed = api.delete(f"connections/{held['connection']}")
    assert (closed["name"], closed["held"]) == ("sleeper", 1)
    with connection_error(320, "operator"):
        consumer.wait_for(2)
    assert get(channel, "work").method.redelivered
    with refused(404):
        api.delete(f"connections/{held['connection']}")


def test_closing_a_jms_connection_rolls_its_transaction_back(api, jms):
    jms().send("work", "taken")
    client = jms("transacted").consume("work")
    client.receive()
    client.send("work", "uncommitted")
    eventually(lambda: api.get("transactions")["total"], 1)
    [transaction] = api.get("transactions")["items"]
    with refused(409, "not prepared"):
        api.post(f"transactions/{transaction['id']}/commit")
    api.delete(f"connections/{transaction['connection']}")
    api.expect("work", taken="visible")


def test_message_released_from_a_jms_consumer_is_settled_only_once(api, channel, jms):
    jms().send("work", "job")
    slow = jms("transacted").consume("work")
    slow.receive()
    assert api.act("release", *api.messages("work"))["done"] == 1
    get(channel, "work")
    slow.commit()
    api.expect("work", job="receive")
    channel.basic_ack(1)
    jms().send("work", "next")
    assert slow.receive()["body"] == "next"


@pytest.mark.parametrize(("verdict", "left"), [("commit", "sent"), ("rollback", "taken")])
def test_transaction_in_doubt_is_settled_after_a_crash(api, cli, jms, left, restart, verdict):
    jms().send("work", "taken")
    client = jms("xa").consume("work")
    client.receive()
    client.send("work", "sent")
    client.prepare()
    restart()
    messages = api.expect("work", taken="receive transaction", sent="send transaction")
    [transaction] = cli.json("transactions")
    for message in messages.values():
        assert (message["transaction"], message["remedy"]) == (transaction["id"], "transaction")
        assert transaction["name"] in message["why"]
    assert api.job("delete", {"name": "work"}, all=True)["skipped"] == 2

    cli("transactions", verdict, transaction["id"], "--yes")
    restart()
    api.expect("work", **{left: "visible"})
    assert api.get("transactions")["items"] == []


def test_half_message_is_rolled_back(api, rocket):
    rocket.send("orders", "half", half=True)
    half = api.expect("orders", half="send transaction")["half"]
    api.post(f"transactions/{half['transaction']}/rollback")
    api.expect("orders")


def test_group_is_moved_to_the_end_the_start_and_an_offset(api, cli, rocket, rocket_consumer):
    rocket.send("orders", "a")
    first = rocket_consumer("orders")
    first.expect("a")
    first.finish(api)
    rocket.send("orders", "b", "c")
    assert api.metric("group_lag", group="workers", stream="orders") == 2
    for position, lag in ("--to end", 0), ("--to start", 3), ("--partition 0 --offset 1", 2):
        [moved] = cli.json("groups", "reset", "workers", "orders", *position.split(), "--yes")
        assert moved["lag"] == lag
    rocket_consumer("orders").expect("b", "c")


def test_every_change_is_in_the_audit_log_and_looking_is_not(api, channel, restart):
    kill(channel, "work", "job")
    api.dead_letters(1)
    api.job("retry", all=True, preview=True)
    assert api.get("audit") == []
    api.job("retry", all=True)
    api.publish(api.create("other"), "a")
    api.pause("work")
    api.resume("work")
    api.policy("limit", queues="work", max_length=9)
    api.job("move", {"name": "work"}, all=True, to={"name": "other"})
    api.job("undo", deletion=api.post("queue/purge", {"name": "other"})["id"])
    restart()
    log = api.get("audit")[::-1]
    actions = ["retry", "create", "publish", "pause", "resume", "set-policy", "move", "purge"]
    assert list(dict.fromkeys(each["action"] for each in log)) == [*actions, "undo"]
    assert {each["who"] for each in log} == {"operator at 127.0.0.1"}
    assert api.get("audit", before=log[2]["number"]) == log[1::-1]


def test_metrics_have_the_oldest_age_and_drops_by_reason(api, channel):
    start_ms = now_ms()
    publish(channel, declare(channel, "work", max_length=2), "abc")
    send(channel, "", "nowhere")
    channel.basic_reject(get(channel, "work").tag, requeue=False)
    eventually(lambda: api.metric("oldest_message_age_seconds", queue="work") > 0.05, True)
    age_ms = api.metric("oldest_message_age_seconds", queue="work") * 1000
    assert age_ms <= now_ms() - start_ms + 50
    for reason in "unroutable", "rejected", "length-limit":
        assert api.metric("dropped_total", reason=reason) == 1
    assert api.metric("pending_messages", queue="work") == 1
