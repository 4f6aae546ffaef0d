"""What plaitmq does about the ways in which RocketMQ loses order or messages."""

import time

import pytest

from harness.process import wait_until
from tests.support.broker import wait_for_log
from tests.support.rocketmq import ONE_WAY, Reply, Request


@pytest.fixture
def owner(member, locking, wire):
    """The member that holds the lock on a queue of two messages."""
    assert wire.send(b"second").code == Reply.SUCCESS
    owner = member("owner")
    assert owner.granted(locking("owner"))
    return owner


@pytest.fixture
def rival(member):
    return member("rival")


@pytest.mark.plaitmq_only("RocketMQ does not look at locks on a pull")
def test_locked_queue_gives_messages_only_to_its_owner(owner, rival):
    refusal = rival.pull(0)
    assert refusal.code != Reply.SUCCESS
    assert (refusal.body, refusal.fields.get("nextBeginOffset", "0")) == (b"", "0")
    assert b"first" in owner.pull(0).body


@pytest.mark.plaitmq_only("RocketMQ does not look at locks on a commit")
def test_locked_queue_takes_commits_only_from_its_owner(owner, rival):
    owner.commit(1)
    rival.commit(2)
    assert owner.offset(Request.READ_OFFSET) == 1
    rival.pull(2, commit=2)
    assert owner.offset(Request.READ_OFFSET) == 1


@pytest.mark.plaitmq_only("RocketMQ passes the lock on at once")
def test_unlocked_queue_waits_a_second_for_a_last_commit(owner, rival, locking):
    unlocked = time.monotonic()
    owner.call(Request.UNLOCK, locking("owner"))
    wait_until(lambda: rival.granted(locking("rival")), "the lock")
    assert time.monotonic() - unlocked >= 0.9


def test_last_commit_ends_the_wait_and_counts(owner, rival, locking):
    owner.call(Request.UNLOCK, locking("owner"))
    owner.commit(2)
    assert rival.granted(locking("rival"))
    assert rival.offset(Request.READ_OFFSET) == 2


def test_unregistering_ends_the_wait(owner, rival, locking):
    owner.call(Request.UNLOCK, locking("owner"))
    owner.call(Request.UNREGISTER, clientID="owner", **owner.group)
    assert rival.granted(locking("rival"))


def test_disconnecting_ends_the_wait(owner, rival, locking):
    owner.call(Request.UNLOCK, locking("owner"))
    owner.socket.close()
    wait_until(lambda: rival.members() == {"rival"}, "the owner to be gone")
    assert rival.granted(locking("rival"))


@pytest.mark.plaitmq_only("RocketMQ silently applies one member's filter to all")
def test_members_with_different_tags_are_reported_and_keep_their_own(broker, member, wire, name):
    wire.send(b"cherry", tag="red")
    wire.send(b"plum", tag="blue")
    red, blue = member("likes-red", "red"), member("likes-blue", "blue")
    wait_for_log(broker, "different subscriptions", name, "likes-red", "likes-blue")
    for each, expected in (red, [b"cherry"]), (blue, [b"plum"]):
        pulled = each.pull(0, tags=None).body
        assert [body for body in (b"first", b"cherry", b"plum") if body in pulled] == expected


@pytest.mark.plaitmq_only("RocketMQ lets both take the same share")
def test_one_client_id_on_two_connections_is_reported(broker, member):
    member("twin")
    member("twin")
    wait_for_log(broker, "same client id")


def test_existing_group_starts_at_the_beginning_of_an_added_queue(wire):
    """RocketMQ does so only while the queue's first message is in memory."""
    wire.commit(1)
    topic = {"topic": wire.name, "defaultTopic": "TBW102", "topicFilterType": "SINGLE_TAG"}
    shape = {"readQueueNums": 6, "writeQueueNums": 6, "perm": 6, "order": "false"}
    assert wire.call(Request.UPDATE_TOPIC, **topic, **shape).code == Reply.SUCCESS
    wire.queue["queueId"] = 5
    assert wire.send(b"early").code == Reply.SUCCESS
    wire.wait_for_offset(Request.MAX_OFFSET, 1)
    assert wire.offset(Request.READ_OFFSET) == 0


@pytest.mark.plaitmq_only("RocketMQ gives up after 15 checks")
@pytest.mark.parametrize("flags", [["--rocketmq-check-interval", "100ms"]], ids=["quick"])
def test_half_message_is_checked_for_as_long_as_it_takes(wire):
    wire.join_producers("producer")
    half = {"TRAN_MSG": "true", "PGROUP": wire.name, "UNIQ_KEY": "C0FFEE"}
    assert wire.send(b"half", properties=half).code == Reply.SUCCESS
    unknown, commit = 0, 8
    for answer in [unknown] * 20 + [commit]:
        check = wire.notice()
        assert check.code == Request.CHECK_TRANSACTION
        assert wire.offset(Request.MAX_OFFSET) == 1
        echoed = ("commitLogOffset", "tranStateTableOffset", "msgId", "transactionId")
        wire.post(
            Request.END_TRANSACTION,
            flags=ONE_WAY,
            producerGroup=wire.name,
            commitOrRollback=answer,
            fromTransactionCheck="true",
            **{field: check.fields[field] for field in echoed},
        )
    wire.wait_for_offset(Request.MAX_OFFSET, 2)
    assert b"half" in wire.pull(1).body
