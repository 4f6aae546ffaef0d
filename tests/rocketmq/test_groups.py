"""Membership and queue locks."""

import time

import pytest

from harness.process import wait_until
from tests.support.rocketmq import Reply, Request


def await_members(wire, expected):
    """Looks at the group only when told to, as a client does between its timed rebalances."""
    members = None
    while members != expected:
        notice = wire.notice()
        assert (notice.code, notice.fields["consumerGroup"]) == (Request.MEMBERS_CHANGED, wire.name)
        members = wire.members()


def test_group_is_told_of_each_join_leave_and_disconnect(member):
    watcher, leaver, dropper = member("watcher"), member("leaver"), member("dropper")
    await_members(watcher, {"watcher", "leaver", "dropper"})
    assert leaver.call(Request.UNREGISTER, clientID="leaver", **leaver.group).code == Reply.SUCCESS
    await_members(watcher, {"watcher", "dropper"})
    dropper.socket.close()
    await_members(watcher, {"watcher"})


def test_lock_has_one_owner_until_it_is_unlocked(member, locking):
    owner, rival = member("owner"), member("rival")
    assert owner.granted(locking("owner"))
    assert not rival.granted(locking("rival"))
    assert owner.granted(locking("owner"))
    owner.call(Request.UNLOCK, locking("owner"))
    wait_until(lambda: rival.granted(locking("rival")), "the lock", timeout=10)


@pytest.mark.plaitmq_only("RocketMQ keeps the lock for 60 s and tells nobody when it lapses")
def test_lock_of_a_lost_owner_is_offered_once_it_must_have_stopped(member, locking):
    owner, heir = member("owner"), member("heir")
    renewed = time.monotonic()
    assert owner.granted(locking("owner"))
    owner.socket.close()

    heir.socket.settimeout(50)
    while not heir.granted(locking("heir")):
        assert heir.notice().code == Request.MEMBERS_CHANGED
    assert time.monotonic() - renewed >= 30


@pytest.mark.plaitmq_only("RocketMQ forgets locks")
def test_lock_survives_a_crash(broker, member, locking):
    assert member("owner").granted(locking("owner"))
    broker.kill()
    broker.start()
    assert not member("rival").granted(locking("rival"))
    assert member("owner").granted(locking("owner"))
