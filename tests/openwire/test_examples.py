import pytest

from harness.clients import LIBRARIES
from tests.support.java import finish

pytestmark = pytest.mark.parametrize("library", LIBRARIES["openwire"])

MESSAGES = [f"test{number}" for number in range(20)]


def send(client, *destination):
    assert finish(client.example("JmsSend", *destination)).lines("sent ") == MESSAGES


def listen(client, *destination):
    listener = client.example("JmsListen", *destination)
    listener.wait_for_lines("listening")
    return listener


def heard(listener, count):
    """Stops the listener once it has `count` messages, and returns all that it got."""
    listener.wait_for_lines("received ", count)
    listener.close_stdin()
    return finish(listener).lines("received ")


def test_queue_keeps_messages_for_a_later_listener(client, name):
    send(client, "queue", name)
    assert heard(listen(client, "queue", name), 20) == MESSAGES


def test_two_listeners_on_a_queue_take_turns(client, name):
    listeners = [listen(client, "queue", name) for _ in range(2)]
    send(client, "queue", name)
    assert sorted(heard(each, 10) for each in listeners) == [MESSAGES[0::2], MESSAGES[1::2]]


def test_topic_reaches_every_subscriber_but_no_later_one(client, name):
    early = [listen(client, "topic", name) for _ in range(2)]
    send(client, "topic", name)
    for each in early:
        assert heard(each, 20) == MESSAGES

    # Had it been given the first twenty, they would come ahead of the marker.
    late = listen(client, "topic", name)
    client.run("Steps.endTopic")
    assert heard(late, 1) == ["end"]
