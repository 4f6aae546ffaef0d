"""One partition of a stream and its one consumer group, over RocketMQ."""

from tests.storage.steps import body
from tests.support.rocketmq import Reply, Request, RocketWire


class Stream(RocketWire):
    """Message n is at offset n."""

    def __init__(self, broker, name):
        super().__init__(broker.ports.rocketmq, name)

    def append(self, numbers, size=100):
        for number in numbers:
            assert self.send(body(self.name, number, size)).code == Reply.SUCCESS

    def commit(self, offset):
        fields = {"commitOffset": offset, **self.queue, **self.group}
        assert self.call(Request.COMMIT_OFFSET, **fields).code == Reply.SUCCESS

    def assert_holds(self, numbers):
        assert self.offset(Request.MIN_OFFSET) == numbers.start
        assert self.offset(Request.MAX_OFFSET) == numbers.stop
        offset = numbers.start
        while offset < numbers.stop:
            self.post_pull(offset)
            response = self.response()
            assert response.code == Reply.SUCCESS
            end = int(response.fields["nextBeginOffset"])
            for number in range(offset, end):
                assert body(self.name, number) in response.body
            offset = end
