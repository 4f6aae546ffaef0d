"""Apache's Go client. scripts/setup compiles the tests in go/."""

import subprocess

import pytest

from harness.network import HOST
from harness.paths import TARGET
from harness.process import Process
from tests.support.java import finish
from tests.support.rocketmq import QUICK_TIMERS


@pytest.mark.parametrize("flags", [QUICK_TIMERS], ids=["quick"])
def test_go_client(request, broker, name, tmp_path, subtests):
    program = TARGET / "go/rocketmq.test"
    tests = subprocess.check_output([program, "-test.list=^Test"], text=True).split()
    assert tests
    env = {
        "NAME_SERVER": f"{HOST}:{broker.ports.name_server}",
        "BROKER": f"{HOST}:{broker.ports.rocketmq}",
        "NAME": name,
        "HOME": str(tmp_path),
        "ROCKETMQ_GO_LOG_LEVEL": "error",
    }
    run = Process("go", [program, "-test.v", "-test.parallel=16"], tmp_path, env)
    request.addfinalizer(run.kill)
    run.wait(200)
    print(run.stdout())
    passed = {line.split()[0] for line in run.lines("--- PASS: ")}
    for test in tests:
        with subtests.test(test):
            assert test in passed
    finish(run)
