"""An operator's steps in the console, beside programs written for other brokers."""

import pytest
from playwright.sync_api import expect

from tests.support.amqp import declare, get, publish, reject_next, send
from tests.support.console import confirm, expect_figures, follow, press, row, rows, toast, visit
from tests.support.java import finish

pytestmark = pytest.mark.plaitmq_only("its own console")

CALL = "updateStock(long 1200839005, int 75)"


def listen(client, *arguments):
    listener = client.example(*arguments)
    listener.wait_for_lines("listening")
    return listener


@pytest.mark.parametrize(("protocol", "library"), [("openwire", "spring-jms-5")])
def test_dead_java_call_is_read_and_sent_back(page, client):
    failing = listen(client, "SpringListen", "throw")
    finish(client.example("SpringPublish", 1))
    page.goto("/#/dead-letters")
    expect(page.get_by_role("article")).to_contain_text(CALL)
    failing.close_stdin()
    finish(failing)

    follow(page, "Inspect")
    rows(page).get_by_role("link").click()
    expect(page.locator(".call")).to_contain_text(CALL)
    for fact in "ActiveMQ.DLQ", "distribution.product", "exceeds redelivery policy limit":
        expect(page.get_by_role("main")).to_contain_text(fact)

    mended = listen(client, "SpringListen", "work")
    press(page, "Retry")
    expect(page.get_by_role("dialog")).to_contain_text("This affects 1 message")
    confirm(page, "Retry")
    assert len(mended.wait_for_lines("called ")) == 1
    visit(page, "Dead letters")
    expect(page.get_by_text("No dead letters")).to_be_visible()


@pytest.mark.parametrize(("protocol", "library"), [("openwire", "activemq-5.9")])
def test_activemq_address_shows_the_totals_of_queues_and_topics(page, client):
    finish(client.example("JmsSend", "queue", "queue-demo"))
    page.goto("/admin/index.jsp")
    expect_figures(page, "queue-demo", Pending=20, Consumers=0, Enqueued=20, Dequeued=0)

    client.example("JmsListen", "queue", "queue-demo")
    listen(client, "JmsListen", "topic", "topic-demo")
    finish(client.example("JmsSend", "topic", "topic-demo"))
    expect_figures(page, "queue-demo", Pending=0, Consumers=1, Enqueued=20, Dequeued=20)
    expect_figures(page, "topic-demo", Pending=0, Consumers=1, Enqueued=20, Dequeued=20)
    page.get_by_role("img", name="Backlog").hover()
    expect(page.locator(".charts .cursor")).to_have_count(3)


def test_each_state_is_shown_beside_its_message(page, channel):
    page.request.put("/api/v1/policy?name=slow", data={"queues": "work", "redelivery-delay": "1h"})
    declare(channel, "work")
    transacted = channel.connection.channel()
    transacted.tx_select()
    publish(channel, "work", ["held", "settling", "failed", "waiting"])
    get(channel, "work")
    transacted.basic_ack(get(transacted, "work").tag)
    reject_next(channel, "work", requeue=True)
    publish(channel, "work", ["first", "second"], headers={"x-unit-of-order": "account"})
    send(transacted, "", "work", "uncommitted")

    page.goto("/#/queue?name=work")
    for body, states in {
        "held": ["RECEIVE"],
        "settling": ["RECEIVE", "TRANSACTION"],
        "failed": ["DELAYED"],
        "waiting": ["VISIBLE"],
        "first": ["VISIBLE", "ORDERED"],
        "second": ["ORDERED"],
        "uncommitted": ["SEND", "TRANSACTION"],
    }.items():
        expect(row(page, body).locator(".state")).to_have_text(states)

    press(page, "Pause")
    confirm(page, "Pause")
    expect(row(page, "waiting").locator(".state")).to_have_text("PAUSED")
    follow(page, "waiting")
    expect(page.locator(".why")).to_contain_text("Consumption was paused")
    press(page, "Resume")
    expect(page.locator(".why .state")).to_have_text("VISIBLE")

    page.go_back()
    follow(page, "held")
    press(page, "Release")
    confirm(page, "Release")
    expect(toast(page, "Released 1 message")).to_be_visible()
    assert get(channel, "work").body == "held"


def test_message_past_its_redelivery_limit_shows_its_history(page, channel):
    page.request.put("/api/v1/policy?name=strict", data={"queues": "work", "redelivery-limit": 1})
    publish(channel, declare(channel, "work"), ["poison"], delivery_mode=2)
    for _ in range(2):
        reject_next(channel, "work", requeue=True)
    page.goto("/#/dead-letters/messages")
    expect(row(page, "poison").locator(".state")).to_have_text("REDELIVERY_COUNT_EXCEEDED")
    follow(page, "poison")
    expect(page.locator(".timeline li").first).to_contain_text("Stored")
    expect(page.locator(".timeline .red")).to_have_count(1)


@pytest.mark.parametrize("protocol", ["rocketmq"])
def test_group_shows_its_lag_and_the_holder_of_its_locks(page, client):
    finish(client.example("RocketSend", "TopicTest", 1))
    listener = client.example("RocketListen", "TopicTest", "readers")
    listener.wait_for_lines("received ", 10, timeout=60)
    listener.kill()
    page.goto("/#/groups")
    follow(page, "readers")
    stream = page.locator(".card", has=page.get_by_role("link", name="TopicTest", exact=True))
    expect(stream.get_by_text("gone; lapses in")).to_have_count(4)

    press(stream, "Reset offsets")
    confirm(page, "Reset")
    expect(stream.locator("td:last-child")).to_have_text(["0", "10", "0", "0"])
    follow(stream, "TopicTest")
    follow(page, "step0")
    expect(row(page, "readers").locator(".state").first).to_have_text("VISIBLE")
