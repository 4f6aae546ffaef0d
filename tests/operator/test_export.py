"""Messages to JSON Lines and back."""

import json
from decimal import Decimal

import pika
import pytest

from harness.brokers import Plaitmq
from tests.operator.remote import JmsClient, RocketConsumer
from tests.operator.steps import kill, now_ms
from tests.support.amqp import HOUR_MS, connect, declare, publish
from tests.support.api import Api, Cli, story

KEPT = ["body", "properties", "headers", "protocol", "persistent", "priority", "state", "history"]


@pytest.fixture
def other(opened, tmp_path):
    return opened.enter_context(Plaitmq(tmp_path / "other"))


@pytest.fixture
def carry(api, cli, other, tmp_path):
    """Carries a queue's or a stream's messages to the other broker, where they must list alike."""

    def run(name, **shape):
        file = tmp_path / "messages.jsonl"
        file.write_text(cli("export-messages", name), "utf-8")
        Cli(other)("import-messages", Api(other).create(name, **shape), file)
        here, there = (
            [{key: each[key] for key in KEPT} for each in side.messages(name)]
            for side in (api, Api(other))
        )
        assert here == there != []

    return run


def test_amqp_messages_arrive_as_they_were_sent(carry, channel, other):
    headers = {"price": Decimal("1.50"), "nested": {"list": [1, "a", None]}, "raw": b"\xff"}
    properties = pika.BasicProperties(
        headers=headers, delivery_mode=2, priority=3, message_id="m", timestamp=5, app_id="shop"
    )
    bodies = [bytes(range(256)), "订单\n\u2028".encode(), b"", b"x" * 100_000]
    declare(channel, "work")
    for body in bodies:
        channel.basic_publish("", "work", body, properties)
    publish(channel, "work", ["later"], priority=3, headers={"x-delivery-time": now_ms() + HOUR_MS})
    carry("work")
    with connect(other) as connection:
        reader = connection.channel()
        for body in bodies:
            assert reader.basic_get("work")[1:] == (properties, body)


def test_jms_messages_keep_their_types_and_ids(carry, jms, jvm, other):
    jms().send("work", "text", {"count": 3}, ["object"], count=7, JMS_BEA_UnitOfOrder="unit")
    carry("work")
    reader = JmsClient(jvm, other).consume("work")
    try:
        assert reader.receive() == jms().consume("work").receive()
    finally:
        reader.close()


def test_rocketmq_messages_keep_their_tags(carry, jvm, other, rocket):
    rocket.send("orders", "unwanted", tag="a")
    rocket.send("orders", "wanted", tag="b")
    carry("orders", partitions=1)
    reader = RocketConsumer(jvm, other, "orders", tags="b")
    try:
        reader.expect("wanted")
    finally:
        reader.close()


def test_imported_dead_letter_keeps_its_history_and_can_be_retried(api, carry, channel, other):
    kill(channel, "work", "job")
    api.dead_letters(1)
    carry("dead")
    there = Api(other)
    there.create("work")
    there.job("retry", all=True)
    assert story(there.messages("work")[0]) == ["rejected", "died", "retried"]


LINES = ['{"body": "café"}', '{"body": "订单"}']


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n".join(LINES) + "\r\n",
        "\n" + " \n\n\t".join(LINES) + "\n\n",
    ],
    ids=["no last newline", "from Windows", "blank lines"],
)
def test_file_is_read_as_editors_save_it(api, cli, text, tmp_path):
    (tmp_path / "file").write_bytes(text.encode())
    cli("import-messages", api.create("work"), tmp_path / "file")
    assert api.bodies("work") == ["café", "订单"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"body": "cut', "JSON"),
        (b'{"bdoy": "typo"}', "bdoy"),
        (b'{"body": "a", "priority": "high"}', "high"),
        ('{"body": "café"}'.encode("cp1252"), "UTF-8"),
        (b"[]", "object"),
    ],
)
def test_bad_line_is_named_and_nothing_is_imported(api, cli, line, reason, tmp_path):
    (tmp_path / "file").write_bytes(b'{"body": "good"}\n' + line + b"\n")
    result = cli.run("import-messages", api.create("work"), tmp_path / "file")
    assert result.returncode != 0
    assert "line 2" in result.stderr
    assert reason in result.stderr
    assert api.bodies("work") == []


def test_edit_of_an_exported_body_is_not_ignored(api, cli, tmp_path):
    api.publish(api.create("work"), "original")
    line = json.loads(cli("export-messages", "work")) | {"body": "edited"}
    (tmp_path / "file").write_text(json.dumps(line))
    assert "remove raw" in cli.run("import-messages", "work", tmp_path / "file").stderr
    assert api.bodies("work") == ["original"]
