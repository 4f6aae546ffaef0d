"""A real disk that fills up: by the broker's own doing, or by another program's."""

import itertools

import pytest
from pika import frame, spec

from harness.brokers import Plaitmq
from harness.process import wait_until
from tests.storage.small_disk import filled, small_disk
from tests.storage.steps import body, store, take_all, take_numbers
from tests.support.amqp import AmqpWire
from tests.support.broker import wait_for_log
from tests.support.rocketmq import Reply, Request

pytestmark = pytest.mark.plaitmq_only("the peers' disk limits are settings")

DISK_BYTES = 64 << 20
SIZE = 64_000
DISKFUL = DISK_BYTES // SIZE
SERVICE_NOT_AVAILABLE = 14


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path, DISK_BYTES) as disk:
        yield disk


@pytest.fixture
def broker(disk, tmp_path):
    broker = Plaitmq(tmp_path / "broker")
    broker.data = disk / "data"
    with broker:
        yield broker
        print(broker.log())
        assert broker.process.running


class Producer(AmqpWire):
    """Publishes numbered messages one at a time, and sees what the broker says to each."""

    def __init__(self, broker, queue):
        super().__init__(broker)
        self.queue = queue
        self.sent = 0
        self.open()
        self.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        self.call(spec.Queue.Declare(queue=queue, durable=True), spec.Queue.DeclareOk)

    def send(self, method, channel=1):
        if isinstance(method, spec.Connection.StartOk):
            method.client_properties = {"capabilities": {"connection.blocked": True}}
        super().send(method, channel)

    def post(self):
        self.write(
            frame.Method(1, spec.Basic.Publish(routing_key=self.queue)).marshal()
            + frame.Header(1, SIZE, spec.BasicProperties(delivery_mode=2)).marshal()
            + frame.Body(1, body(self.queue, self.sent, SIZE)).marshal()
        )
        self.sent += 1

    def publish_until_blocked(self):
        for _ in range(DISKFUL):
            self.post()
            if not isinstance(answer := self.receive().method, spec.Basic.Ack):
                break
        assert isinstance(answer, spec.Connection.Blocked)
        assert "disk" in answer.reason

    def expect_to_resume(self):
        self.expect(spec.Connection.Unblocked)
        assert self.expect(spec.Basic.Ack).delivery_tag == self.sent


@pytest.fixture
def producer(broker, name):
    with Producer(broker, name) as producer:
        yield producer


def test_amqp_producer_is_blocked_until_consumers_make_room(broker, producer, name):
    producer.publish_until_blocked()
    assert producer.sent > DISKFUL // 2
    wait_for_log(broker, "disk is nearly full", "refusing")

    taken = take_numbers(broker, name)
    producer.expect_to_resume()
    wait_for_log(broker, "disk has room again")
    assert taken + take_numbers(broker, name) == list(range(producer.sent))


def test_disk_that_the_broker_filled_survives_a_crash(broker, producer, name):
    producer.publish_until_blocked()
    broker.kill()
    broker.start()
    confirmed = list(range(producer.sent - 1))
    assert take_numbers(broker, name)[: len(confirmed)] == confirmed
    store(broker, name, range(DISKFUL // 2), SIZE)


def test_compaction_makes_room_on_a_full_disk(broker, producer, name):
    rounds = DISKFUL // 2 // 10
    for number in range(rounds):
        store(broker, "survivors", [number], SIZE)
        store(broker, "passing", range(9), SIZE)
    producer.publish_until_blocked()

    take_all(broker, "passing")
    producer.expect_to_resume()
    assert take_numbers(broker, "survivors") == list(range(rounds))
    assert take_numbers(broker, name) == list(range(producer.sent))


@pytest.mark.parametrize("protocol", ["openwire"])
def test_jms_send_throws_until_consumers_make_room(broker, producer, client, name):
    producer.publish_until_blocked()
    sender = client.start("Durability.send", DISK_BYTES)
    assert sender.wait() != 0
    assert "javax.jms.ResourceAllocationException" in sender.stderr()
    wait_for_log(broker, "disk is nearly full", "refusing")

    taken = take_all(broker, name)
    producer.expect_to_resume()
    wait_for_log(broker, "disk has room again")
    taken += take_all(broker, name)
    assert [text for text in taken if text.isdigit()] == sender.lines("confirmed ")
    client.run("Durability.send", 10)


def test_rocketmq_send_is_refused_until_the_group_commits(broker, stream, name):
    stream.append([0])
    stream.commit(0)
    for count in itertools.count(1):
        if (response := stream.send(body(name, count, SIZE))).code != Reply.SUCCESS:
            break
    assert response.code == SERVICE_NOT_AVAILABLE
    assert "disk" in response.remark
    wait_for_log(broker, "disk is nearly full", "refusing")

    stream.assert_holds(range(count))
    stream.commit(count)
    wait_until(lambda: stream.send(body(name, count, SIZE)).code == Reply.SUCCESS, "room")
    assert stream.offset(Request.MAX_OFFSET) == count + 1


def test_consumed_stream_data_goes_before_a_producer_is_refused(broker, stream, producer):
    consumed, count = DISKFUL // 2, DISKFUL // 2 + 10
    stream.append(range(count), SIZE)
    stream.commit(consumed)
    stream.assert_holds(range(count))

    for _ in range(DISKFUL // 2):
        producer.post()
        producer.expect(spec.Basic.Ack)
    first = stream.offset(Request.MIN_OFFSET)
    assert 0 < first <= consumed
    stream.assert_holds(range(first, count))


def test_producers_wait_while_another_program_has_filled_the_disk(broker, disk, producer, name):
    store(broker, "earlier", range(50), SIZE)
    with filled(disk):
        wait_for_log(broker, "disk is nearly full", "refusing all")
        producer.publish_until_blocked()
        assert take_numbers(broker, "earlier") == list(range(50))
    producer.expect_to_resume()
    broker.kill()
    broker.start()
    assert take_numbers(broker, name) == list(range(producer.sent))
    assert take_numbers(broker, "earlier") == []


def test_writes_that_a_sudden_full_disk_fails_are_not_lost(broker, disk, name):
    # Larger than a journal file, so that no space is set aside for it.
    text = body(name, 0, 4 << 20)
    with AmqpWire(broker).open() as wire:
        wire.call(spec.Confirm.Select(), spec.Confirm.SelectOk)
        wire.call(spec.Queue.Declare(queue=name, durable=True), spec.Queue.DeclareOk)
        wire.send(spec.Basic.Publish(routing_key=name))
        wire.write(frame.Header(1, len(text), spec.BasicProperties(delivery_mode=2)).marshal())
        starts = range(0, len(text), SIZE)
        *most, last = (frame.Body(1, text[start : start + SIZE]).marshal() for start in starts)
        wire.write(b"".join(most))
        with filled(disk):
            # Most often this is before the broker next measures the disk.
            wire.write(last)
            wait_for_log(broker, "disk is nearly full")
        wire.expect(spec.Basic.Ack)
    broker.kill()
    broker.start()
    assert take_numbers(broker, name) == [0]


@pytest.mark.parametrize("end", [Plaitmq.stop, Plaitmq.kill])
def test_broker_restarts_and_delivers_on_a_disk_with_no_free_byte(broker, disk, name, end):
    store(broker, name, range(200), SIZE)
    with filled(disk):
        end(broker)
        # Stopping may have freed some.
        with filled(disk):
            broker.start()
            assert take_numbers(broker, name) == list(range(200))
    store(broker, name, [200])
    assert take_numbers(broker, name) == [200]
