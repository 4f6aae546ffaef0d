"""Membership and queue locks."""

import json
import time

import pytest

from harness.process import wait_until
from tests.support.rocketmq import Reply, Request, RocketWire


@pytest.fixture
def member(connect, wire):
    def join(client_id):
        member = connect()
        member.join(client_id)
        return member

    return join


@pytest.fixture
def locking(broker, name, wire):
    """Makes the body of a request to lock or unlock the queue."""
    with RocketWire(broker.ports.name_server, name) as name_server:
        route = json.loads(name_server.call(Request.ROUTE, topic="TBW102").body)
    queues = [{**wire.queue, "brokerName": route["brokerDatas"][0]["brokerName"]}]
    return lambda owner: json.dumps({**wire.group, "clientId": owner, "mqSet": queues}).encode()


def granted(wire, request):
    return bool(json.loads(wire.call(Request.LOCK, request).body)["lockOKMQSet"])


def await_members(wire, expected):
    """Looks at the group only when told to, as a client does between its timed rebalances."""
    members = None
    while members != expected:
        notice = wire.notice()
        assert (notice.code, notice.fields["consumerGroup"]) == (Request.MEMBERS_CHANGED, wire.name)
        members = set(json.loads(wire.call(Request.MEMBERS, **wire.group).body)["consumerIdList"])


def test_group_is_told_of_each_join_leave_and_disconnect(member):
    watcher, leaver, dropper = member("watcher"), member("leaver"), member("dropper")
    await_members(watcher, {"watcher", "leaver", "dropper"})
    assert leaver.call(Request.UNREGISTER, clientID="leaver", **leaver.group).code == Reply.SUCCESS
    await_members(watcher, {"watcher", "dropper"})
    dropper.socket.close()
    await_members(watcher, {"watcher"})


def test_lock_has_one_owner_until_it_is_unlocked(member, locking):
    owner, rival = member("owner"), member("rival")
    assert granted(owner, locking("owner"))
    assert not granted(rival, locking("rival"))
    assert granted(owner, locking("owner"))
    owner.call(Request.UNLOCK, locking("owner"))
    wait_until(lambda: granted(rival, locking("rival")), "the lock", timeout=10)


@pytest.mark.plaitmq_only("RocketMQ keeps the lock for 60 s and tells nobody when it lapses")
def test_lock_of_a_lost_owner_is_offered_once_it_must_have_stopped(member, locking):
    owner, heir = member("owner"), member("heir")
    renewed = time.monotonic()
    assert granted(owner, locking("owner"))
    owner.socket.close()

    heir.socket.settimeout(50)
    while not granted(heir, locking("heir")):
        assert heir.notice().code == Request.MEMBERS_CHANGED
    assert time.monotonic() - renewed >= 30


@pytest.mark.plaitmq_only("RocketMQ forgets locks")
def test_lock_survives_a_crash(broker, member, locking):
    assert granted(member("owner"), locking("owner"))
    broker.kill()
    broker.start()
    assert not granted(member("rival"), locking("rival"))
    assert granted(member("owner"), locking("owner"))
