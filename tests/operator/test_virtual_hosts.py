"""A command that names a virtual host leaves the others alone."""

import pytest

from tests.support.amqp import confirming, connect, declare, drain, dying_into, publish, reject_next

pytestmark = pytest.mark.parametrize("flags", [["--virtual-host", "other"]], ids=["two hosts"])


@pytest.fixture
def other(broker, opened):
    return confirming(opened.enter_context(connect(broker, virtual_host="other")))


def test_purge_takes_one_hosts_queue(channel, cli, other):
    for each in channel, other:
        publish(each, declare(each, "work"), ["job"])
    cli("purge", "work", "--vhost", "other", "--yes")
    assert (drain(channel, "work"), drain(other, "work")) == (["job"], [])


def test_retry_takes_one_hosts_dead_letters(api, channel, cli, other):
    for each in channel, other:
        publish(each, declare(each, "work", **dying_into(declare(each, "dead"))), ["job"])
        reject_next(each, "work")
    api.dead_letters(2)
    cli("dlq", "retry", "--all", "--vhost", "other", "--yes")
    assert (drain(channel, "work"), drain(other, "work")) == ([], ["job"])
    assert (drain(channel, "dead"), drain(other, "dead")) == (["job"], [])
