"""What streams keep."""

import pytest

from harness.process import wait_until
from tests.storage.stream import Stream
from tests.support.broker import crash_shortly, wait_for_log
from tests.support.rocketmq import Reply, Request

pytestmark = pytest.mark.plaitmq_only("RocketMQ deletes by age alone")

short_retention = pytest.mark.parametrize("flags", [["--stream-retention", "1s"]])


@pytest.fixture
def stream(stream):
    """Holds message 0, which a known group has not consumed."""
    stream.append([0])
    stream.commit(0)
    return stream


def outlast_retention(broker):
    """Waits until a message sent now, which no group needs, has been dropped."""
    with Stream(broker, "clock") as clock:
        offset = int(clock.send(b"tick").fields["queueOffset"])
        clock.wait_for_offset(Request.MIN_OFFSET, offset + 1)


@short_retention
def test_retention_keeps_what_a_group_has_not_consumed(broker, stream, name):
    stream.append(range(1, 10))
    stream.commit(4)
    outlast_retention(broker)
    stream.wait_for_offset(Request.MIN_OFFSET, 4)

    crash_shortly(broker)
    broker.start()
    outlast_retention(broker)
    with Stream(broker, name) as restarted:
        restarted.assert_holds(range(4, 10))
        restarted.commit(10)
        restarted.wait_for_offset(Request.MIN_OFFSET, 10)
        restarted.append([10])
        restarted.assert_holds(range(10, 11))


@short_retention
def test_slowest_group_decides(broker, stream):
    stream.append(range(1, 10))
    stream.commit(3)
    stream.group = {"consumerGroup": "faster"}
    stream.commit(10)
    outlast_retention(broker)
    stream.wait_for_offset(Request.MIN_OFFSET, 3)
    stream.assert_holds(range(3, 10))


@short_retention
@pytest.mark.parametrize("earlier", [0, 1], ids=["new topic", "existing topic"])
def test_group_that_has_joined_but_never_committed_loses_nothing(broker, earlier):
    with Stream(broker, "joined") as stream:
        stream.append(range(earlier))
        stream.join("member")
        stream.append(range(earlier, 10))
        outlast_retention(broker)
        stream.assert_holds(range(10))


@pytest.mark.parametrize("flags", [["--stream-max-age", "1s"]])
def test_age_limit_drops_unconsumed_messages_and_says_so(broker, stream, name):
    stream.append(range(1, 10))
    stream.wait_for_offset(Request.MIN_OFFSET, 10)
    wait_for_log(broker, "had not consumed", name)
    stream.post_pull(0)
    response = stream.response()
    assert (response.code, response.fields["nextBeginOffset"]) == (Reply.OUT_OF_RANGE, "10")


@pytest.mark.parametrize("flags", [["--stream-max-partition-size", "1MiB"]])
def test_size_limit_drops_only_the_oldest_and_says_so(broker, stream, name):
    stream.append(range(1, 30), size=100_000)
    wait_until(lambda: stream.offset(Request.MIN_OFFSET) >= 20, "the oldest to go")
    wait_for_log(broker, "had not consumed", name)
    stream.assert_holds(range(20, 30))
