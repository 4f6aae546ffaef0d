"""A RocketMQ client for single requests, with JSON headers, and what the Java checks need."""

import json
import time
from dataclasses import dataclass
from enum import IntEnum

from harness.process import wait_until
from tests.support.java import checks_in
from tests.support.wire import Wire, sized

RESPONSE, ONE_WAY = 1, 2
# Retries start at the third level.
QUICK_TIMERS = ["--rocketmq-delay-levels", "1s 3s 1s 2s 4s", "--rocketmq-check-interval", "1s"]


def checks_by_class(directory):
    classes = {}
    for check in checks_in(directory):
        classes.setdefault(check.partition(".")[0], []).append(check)
    return classes


class Request(IntEnum):
    SEND = 10
    PULL = 11
    READ_OFFSET = 14
    COMMIT_OFFSET = 15
    UPDATE_TOPIC = 17
    MAX_OFFSET = 30
    MIN_OFFSET = 31
    HEARTBEAT = 34
    UNREGISTER = 35
    END_TRANSACTION = 37
    MEMBERS = 38
    CHECK_TRANSACTION = 39
    MEMBERS_CHANGED = 40
    LOCK = 41
    UNLOCK = 42
    ROUTE = 105


class Reply(IntEnum):
    SUCCESS = 0
    ERROR = 1
    UNKNOWN_REQUEST = 3
    NO_PERMISSION = 16
    NO_TOPIC = 17
    NOTHING_NEW = 19
    NOTHING_MATCHED = 20
    OUT_OF_RANGE = 21


@dataclass
class Frame:
    code: int
    is_response: bool
    remark: str
    fields: dict[str, str]
    body: bytes


class RocketWire(Wire):
    """Works on queue 0 of the topic `name`, for the group `name`."""

    def __init__(self, port, name):
        super().__init__(port)
        self.name = name
        self.queue = {"topic": name, "queueId": 0}
        self.group = {"consumerGroup": name}
        self._notices = []

    def post(self, code, body=b"", flags=0, **fields):
        header = {"code": code, "language": "JAVA", "version": 479, "opaque": 1, "flag": flags}
        header["extFields"] = {key: str(value) for key, value in fields.items()}
        self.write(sized(sized(json.dumps(header).encode()) + body))

    def response(self):
        while not (frame := self._receive()).is_response:
            self._notices.append(frame)
        return frame

    def call(self, code, body=b"", **fields):
        self.post(code, body, **fields)
        return self.response()

    def notice(self):
        """The next request from the broker."""
        return self._notices.pop(0) if self._notices else self._receive()

    def send(self, body, tag="tag", properties=None, **fields):
        properties = {"TAGS": tag, **(properties or {})}
        return self.call(
            Request.SEND,
            body,
            producerGroup=self.name,
            defaultTopic="TBW102",
            defaultTopicQueueNums=4,
            sysFlag=0,
            flag=0,
            bornTimestamp=int(time.time() * 1000),
            properties="".join(f"{key}\x01{value}\x02" for key, value in properties.items()),
            **self.queue,
            **fields,
        )

    def post_pull(self, offset, hold_ms=0, tags="*", commit=None):
        """With `tags` None, the broker must use the filter from a heartbeat."""
        flags = {1: commit is not None, 2: hold_ms, 4: tags}
        self.post(
            Request.PULL,
            queueOffset=offset,
            maxMsgNums=32,
            sysFlag=sum(bit for bit, wanted in flags.items() if wanted),
            commitOffset=commit or 0,
            suspendTimeoutMillis=hold_ms,
            subscription=tags or "",
            subVersion=0,
            expressionType="TAG",
            **self.queue,
            **self.group,
        )

    def pull(self, offset, **options):
        self.post_pull(offset, **options)
        return self.response()

    def commit(self, offset):
        return self.call(Request.COMMIT_OFFSET, commitOffset=offset, **self.queue, **self.group)

    def granted(self, request):
        """Whether a request for a lock succeeds."""
        return bool(json.loads(self.call(Request.LOCK, request).body)["lockOKMQSet"])

    def members(self):
        return set(json.loads(self.call(Request.MEMBERS, **self.group).body)["consumerIdList"])

    def offset(self, code):
        """What a request for one of the queue's offsets answers, or None."""
        offset = self.call(code, **self.queue, **self.group).fields.get("offset")
        return offset and int(offset)

    def wait_for_offset(self, code, offset):
        wait_until(lambda: self.offset(code) == offset, f"{code.name} to be {offset}")

    def join(self, client_id, tags="*"):
        consumer = {
            "groupName": self.name,
            "consumeType": "CONSUME_PASSIVELY",
            "messageModel": "CLUSTERING",
            "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
            "subscriptionDataSet": [
                {"topic": self.name, "subString": tags, "expressionType": "TAG", "subVersion": 1}
            ],
        }
        self._heartbeat(client_id, [], [consumer])

    def join_producers(self, client_id):
        self._heartbeat(client_id, [{"groupName": self.name}], [])

    def _heartbeat(self, client_id, producers, consumers):
        body = {"clientID": client_id, "producerDataSet": producers, "consumerDataSet": consumers}
        assert self.call(Request.HEARTBEAT, json.dumps(body).encode()).code == Reply.SUCCESS

    def _receive(self):
        frame = self.read(self.read_int())
        end = 4 + int.from_bytes(frame[:4])
        header = json.loads(frame[4:end])
        return Frame(
            code=header["code"],
            is_response=bool(header["flag"] & RESPONSE),
            remark=header.get("remark") or "",
            fields=header.get("extFields") or {},
            body=frame[end:],
        )
