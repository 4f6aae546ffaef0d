"""RabbitMQ's load generator."""

import re

import pytest

from harness import java
from tests.support.amqp import url
from tests.support.java import finish

RUNS = {
    "defaults": "",
    "confirms": "--flag persistent --confirm 50 --qos 100 --multi-ack-every 10 --queue {name}",
    "transactions": "--ptxsize 10 --ctxsize 10 --global-qos 50 --type topic --exchange {name}",
    "quorum": "--quorum-queue --queue {name} --confirm 50 --size 20000",
    "polling": "--polling --polling-interval 1 --queue-args x-max-priority=5,x-max-length=5000",
}


@pytest.mark.parametrize("options", RUNS.values(), ids=RUNS)
def test_perf_test_receives_all_that_it_sends(broker, launch, name, tmp_path, options):
    # With no time limit, it exits only once the consumer has had every message.
    counts = ["--pmessages", "500", "--cmessages", "500"]
    arguments = ["--uri", url(broker), *counts, *options.format(name=name).split()]
    main = "com.rabbitmq.perf.PerfTest"
    run = launch("perf-test", java.command(java.jars("perf-test"), tmp_path, main, *arguments))
    output = finish(run).stdout()
    assert "Consumer reached message limit" in output
    assert not re.search("Exception|ERROR", output + run.stderr())
