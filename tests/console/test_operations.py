"""Changes made in the console, as clients then see them."""

import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.amqp import (
    HOUR_MS,
    Consumer,
    bound,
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
from tests.support.console import confirm, expect_figures, follow, press, row, rows, toast, visit
from tests.support.rocketmq import RocketWire

pytestmark = pytest.mark.plaitmq_only("its own console")


def kill(channel, bodies, **properties):
    declare(channel, "work", **dying_into(declare(channel, "failed")))
    publish(channel, "work", bodies, **properties)
    for _ in bodies:
        reject_next(channel, "work")
    wait_for_ready(channel, "failed", len(bodies))


def test_empty_broker_leads_to_a_first_message(page, broker, channel):
    page.goto("/admin")
    expect(page.get_by_role("main")).to_contain_text(f":{broker.ports.openwire}")
    sample = page.locator("pre", has_text="pika").inner_text()
    press(page, "New queue")
    page.get_by_label("Name").fill("first")
    confirm(page, "Create")
    press(page, "Send a message")
    page.get_by_role("dialog").get_by_label("Body").fill("你好")
    page.get_by_label("Properties").fill("region: eu")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("Write the properties like")
    page.get_by_label("Properties").fill('{"region": "eu"}')
    confirm(page, "Send")
    message = get(channel, "first")
    assert (message.body, message.headers["region"]) == ("你好", "eu")

    assert f":{broker.ports.amqp}" in sample
    subprocess.run([sys.executable, "-c", sample], check=True)
    assert get(channel, "hello").body == "Hello"


def test_dead_letters_are_exported_deleted_restored_and_retried(page, channel):
    kill(channel, ["a", "b", "c"])
    page.goto("/#/dead-letters")
    with page.expect_download() as download:
        follow(page, "Export")
    lines = download.value.path().read_text().splitlines()
    assert [json.loads(line)["body"] for line in lines] == ["a", "b", "c"]

    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.get_by_text("No dead letters")).to_be_visible()
    press(toast(page, "Deleted 3 messages"), "Undo")
    expect(toast(page, "Restored 3 messages")).to_be_visible()

    press(page, "Retry")
    expect(page.get_by_role("dialog")).to_contain_text("3 → work")
    assert ready(channel, "work") == 0
    page.get_by_label("Messages a second").fill("0.01")
    confirm(page, "Retry")
    press(toast(page, "Retried 1 message"), "Stop")
    expect(page.get_by_role("progressbar")).to_have_count(0)
    assert drain(channel, "work") == ["a"]

    press(page, "Retry all")
    confirm(page, "Retry")
    expect(toast(page, "Retried 2 messages")).to_be_visible()
    assert drain(channel, "work") == ["b", "c"]


def test_edit_changes_only_what_was_edited(page, channel):
    beyond_a_double = 2**62 + 1
    kill(channel, ["broken"], headers={"id": beyond_a_double, "region": "xx", "extra": 1})
    page.goto("/#/dead-letters/messages")
    follow(page, "broken")
    expect(page.get_by_text(str(beyond_a_double))).to_be_visible()
    press(page, "Edit and retry")
    page.get_by_label("Body").fill("mended")
    properties = page.get_by_label("Properties")
    edited = json.loads(properties.input_value()) | {"region": "eu"}
    del edited["extra"]
    properties.fill(json.dumps(edited))
    confirm(page, "Retry")
    message = get(channel, "work")
    assert message.body == "mended"
    assert [message.headers.get(name) for name in ("id", "region", "extra")] == [
        beyond_a_double,
        "eu",
        None,
    ]


def test_messages_are_paged_filtered_and_moved(page, channel):
    declare(channel, "source")
    declare(channel, "target")
    unconfirmed = channel.connection.channel()
    for number in range(120):
        send(unconfirmed, "", "source", f"order {number}", headers={"number": number})
    wait_for_ready(channel, "source", 120)
    page.goto("/#/queue?name=source")
    follow(page, "Next")
    expect(rows(page).first).to_contain_text("order 50")

    page.get_by_label("Selector").fill("number >")
    press(page, "Search")
    expect(page.get_by_role("alert")).to_contain_text("bad selector")
    page.get_by_label("Selector").fill("number > 20")
    page.get_by_label("Text in the body").fill("ORDER 11")
    press(page, "Search")
    expect(rows(page)).to_have_count(10)
    page.reload()
    for body in "order 111", "order 115":
        row(page, body).get_by_role("checkbox").check()
    press(page, "Move")
    page.get_by_label("Send to").fill("missing")
    press(page.get_by_role("dialog"), "Move")
    expect(page.get_by_role("alert")).to_contain_text("missing")
    page.get_by_label("Send to").fill("target")
    confirm(page, "Move")
    expect(rows(page)).to_have_count(8)
    assert drain(channel, "target") == ["order 111", "order 115"]

    press(page, "Purge")
    confirm(page, "Purge")
    assert ready(channel, "source") == 0
    visit(page, "Jobs and undo")
    press(rows(page), "Undo")
    wait_for_ready(channel, "source", 118)


def test_queues_are_searched_sorted_and_paged(page, channel):
    for number in range(60):
        channel.queue_declare(f"queue-{number:02}")
    publish(channel, "queue-57", ["a", "b"])
    page.goto("/admin/queues.jsp")
    press(page, "Next")
    expect(rows(page)).to_have_count(10)
    press(page, "Pending")
    expect(rows(page).first).to_contain_text("queue-57")
    page.keyboard.press("/")
    page.keyboard.type("QUEUE-4")
    expect(rows(page)).to_have_count(10)
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page).to_have_url(re.compile("search=QUEUE-4"))


def test_policy_is_made_edited_and_deleted(page, channel):
    declare(channel, "work")
    page.goto("/#/queue?name=work&tab=settings")
    press(page, "New policy")
    page.get_by_label("Name").fill("short")
    page.get_by_label("pending-limit").fill("1")
    confirm(page, "Save")
    publish(channel, "work", ["old", "new"])
    assert drain(channel, "work") == ["new"]

    visit(page, "Policies")
    press(page, "Edit")
    page.get_by_label("time-to-live").fill("1h")
    confirm(page, "Save")
    expect(rows(page)).to_contain_text(re.compile(r'pending-limit = 1.*time-to-live = "1h"'))
    press(page, "Delete")
    confirm(page, "Delete")
    visit(page, "Audit log")
    expect(rows(page).locator(".badge")).to_have_text(["delete-policy", "set-policy", "set-policy"])


def test_closing_a_connection_frees_what_it_holds(page, channel):
    publish(channel, declare(channel, "work"), ["a", "b"])
    Consumer(channel, "work", consumer_tag="hung").wait_for(2)
    page.goto("/#/consumers")
    expect(rows(page).locator("td").last).to_have_text("2")
    visit(page, "Connections")
    press(page, "Close")
    confirm(page, "Close connection")
    visit(page, "Queues")
    expect_figures(page, "work", Pending=2, Consumers=0)
    expect(row(page, "work").get_by_role("img")).to_have_accessible_name("VISIBLE 2")


def test_selection_does_not_widen_when_its_message_is_consumed(page, channel):
    publish(channel, declare(channel, "work"), ["ticked", "other"])
    page.goto("/#/queue?name=work")
    row(page, "ticked").get_by_role("checkbox").check()
    channel.basic_ack(get(channel, "work").tag)
    expect(rows(page)).to_have_count(1)
    press(page, "Delete")
    confirm(page, "Delete")
    expect(toast(page, "Deleted 0 messages")).to_contain_text("1 skipped")
    assert drain(channel, "work") == ["other"]


def test_message_sent_to_an_exchange_is_routed_once_it_is_released(page, channel):
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "direct"})
    bound(channel, "work", "later", "key")
    send(channel, "later", "key", "delayed", headers={"x-delay": HOUR_MS})
    page.goto("/#/exchanges")
    follow(page, "later")
    press(page, "Send a message")
    page.get_by_label("Routing key").fill("key")
    page.get_by_label("Body").fill("at once")
    confirm(page, "Send")
    assert get(channel, "work").body == "at once"

    visit(page, "Exchanges")
    follow(page, "(delayed)")
    follow(page, "delayed")
    press(page, "Release")
    confirm(page, "Release")
    assert get(channel, "work").body == "delayed"


def test_prepared_transaction_is_committed_and_its_stream_deleted(page, broker):
    page.goto("/#/streams")
    press(page, "New stream")
    page.get_by_label("Name").fill("orders")
    confirm(page, "Create")
    with RocketWire(broker.ports.rocketmq, "orders") as wire:
        wire.send(b"half", properties={"TRAN_MSG": "true", "PGROUP": "shop", "UNIQ_KEY": "C0FFEE"})
    follow(page, "half")
    follow(page, "Settle the transaction")
    press(page, "Commit")
    confirm(page, "Commit")
    visit(page, "Streams")
    follow(page, "orders")
    expect(row(page, "half").locator(".state")).to_have_text("VISIBLE")
    press(page, "Delete stream")
    confirm(page, "Delete")
    expect(page.get_by_text("No streams yet")).to_be_visible()
