import json
from contextlib import ExitStack

import pytest

from harness.brokers import RocketMq
from harness.clients import client_command
from harness.network import HOST
from harness.process import Process
from tests.support.java import TESTS
from tests.support.rocketmq import Reply, Request, RocketWire


def peer_settings(flags):
    """RocketMQ's equivalent of flags for `plaitmq serve`."""
    settings = {}
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        if flag == "--rocketmq-delay-levels":
            settings["messageDelayLevel"] = value
        elif flag == "--rocketmq-check-interval":
            interval_ms = int(value.removesuffix("ms").replace("s", "000"))
            settings |= {"transactionCheckInterval": interval_ms, "transactionTimeOut": interval_ms}
            # It checks back on a decided message until it has written the decision down.
            settings["transactionOpBatchInterval"] = 50
        else:
            pytest.fail(f"RocketMQ has nothing like {flag}")
    return settings


@pytest.fixture(scope="session")
def peer_with(tmp_path_factory):
    """One shared peer for each list of flags."""
    peers = {}
    with ExitStack() as stack:

        def running(*flags):
            if flags not in peers or not peers[flags].process.running:
                peer = RocketMq(tmp_path_factory.mktemp("rocketmq"), peer_settings(flags))
                peers[flags] = stack.enter_context(peer)
            return peers[flags]

        yield running


@pytest.fixture
def broker(request, flags, peer_with):
    if request.config.option.peer and flags:
        return peer_with(*flags)
    return request.getfixturevalue("broker")


@pytest.fixture
def run_checks(request, broker, library, name, tmp_path, subtests):
    """Runs Java checks side by side in one JVM, and reports each as a subtest."""

    def run(checks, *options, directory="."):
        folders = {TESTS / "rocketmq", TESTS / "rocketmq" / directory}
        sources = sorted(source for folder in folders for source in folder.glob("*.java"))
        properties = {
            "address": f"{HOST}:{broker.ports.name_server}",
            "broker": f"{HOST}:{broker.ports.rocketmq}",
            "name": name,
            "library": library,
            # RocketMQ makes a retry topic late, and a client would look again only after 20 s.
            "rocketmq.client.rebalance.waitInterval": 1000,
        }
        arguments = [*options, *(f"-D{key}={value}" for key, value in properties.items())]
        arguments += ["Check", "Suite.run", " ".join(checks)]
        command = client_command(
            library, [TESTS / "support/Check.java", *sources], tmp_path, *arguments
        )
        suite = Process("suite", command, tmp_path)
        request.addfinalizer(suite.kill)
        status = suite.wait(200)
        passed = suite.lines("passed ")
        for check in checks:
            with subtests.test(check):
                if check not in passed:
                    pytest.fail("\n".join(suite.lines(f"failed {check} ")), pytrace=False)
        if status != 0:
            raise suite.failure("failed")
        # The directory with the clients' logs is kept only if the test itself fails.
        assert len(passed) == len(checks) > 0

    return run


@pytest.fixture
def connect(broker, name):
    """Opens connections to the broker's main port."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(RocketWire(broker.ports.rocketmq, name))


@pytest.fixture
def wire(connect):
    """A connection whose topic exists and holds one message."""
    wire = connect()
    assert wire.send(b"first").code == Reply.SUCCESS
    wire.wait_for_offset(Request.MAX_OFFSET, 1)
    return wire


@pytest.fixture
def member(connect, wire):
    """Opens connections that have joined the group."""

    def join(client_id, tags="*"):
        member = connect()
        member.join(client_id, tags)
        return member

    return join


@pytest.fixture
def locking(broker, name, wire):
    """Makes the body of a request to lock or unlock the queue."""
    with RocketWire(broker.ports.name_server, name) as name_server:
        route = json.loads(name_server.call(Request.ROUTE, topic="TBW102").body)
    queues = [{**wire.queue, "brokerName": route["brokerDatas"][0]["brokerName"]}]
    return lambda owner: json.dumps({**wire.group, "clientId": owner, "mqSet": queues}).encode()
