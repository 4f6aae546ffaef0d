"""Node's client, which scripts/setup installs."""

import re
from pathlib import Path

import pytest

from harness.paths import TARGET
from harness.process import require
from tests.support.amqp import url
from tests.support.java import finish

SCRIPT = Path(__file__).parent / "amqplib/checks.js"


@pytest.mark.parametrize("check", re.findall(r"^  async (\w+)\(", SCRIPT.read_text(), re.M))
def test_amqplib(broker, launch, name, check):
    command = [require("node", "run scripts/setup"), SCRIPT, check]
    env = {"AMQP_URL": url(broker), "NAME": name, "NODE_PATH": str(TARGET / "node/node_modules")}
    # Node also exits with 0 when a promise is left that nothing can settle.
    assert finish(launch("node", command, **env)).lines() == ["passed"]
