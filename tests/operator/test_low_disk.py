"""What the operator is told of a full disk. The senders' side is in storage/test_full_disk.py."""

import pytest

from harness.brokers import Plaitmq
from tests.storage.small_disk import filled, small_disk
from tests.support.amqp import drain
from tests.support.api import eventually, refused


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path, 64 << 20) as disk:
        yield disk


@pytest.fixture
def broker(disk, tmp_path):
    broker = Plaitmq(tmp_path / "broker")
    broker.data = disk / "data"
    with broker:
        yield broker


def test_low_disk_is_explained_and_passes_by_itself(api, channel, disk):
    api.publish(api.create("work"), "earlier")
    with filled(disk):
        eventually(lambda: api.get("overview")["disk"]["space"], "full")
        assert "low-disk" in [each["code"] for each in api.get("overview")["attention"]]
        assert "resumes by itself" in api.finding("work", "low-disk")["text"]
        with refused(409, "disk"):
            api.publish("work", "refused")
        assert drain(channel, "work") == ["earlier"]
    eventually(lambda: api.get("overview")["disk"]["space"], "ample")
    api.publish("work", "later")
    assert api.bodies("work") == ["later"]
