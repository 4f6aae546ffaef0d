"""RabbitMQ, from conda-forge."""

import os
from pathlib import Path

from harness.brokers.base import Broker
from harness.network import HOST, accepts
from harness.paths import cached
from harness.process import require, run, wait_until

_VERSION = "4.2"
_EPMD_PORT = 4369
_DISTRIBUTION_PORT = 25672


class RabbitMq(Broker):
    """One node with stock settings and no plugins."""

    @classmethod
    def install(cls) -> str:
        def create(prefix: Path) -> None:
            micromamba = require("micromamba", "it installs RabbitMQ; see mamba.readthedocs.io")
            channel = ["--override-channels", "--channel", "conda-forge"]
            run([micromamba, "create", "-y", "-p", prefix, *channel, f"rabbitmq-server={_VERSION}"])

        return str(cached(f"rabbitmq-{_VERSION}", create))

    def start(self) -> None:
        prefix = Path(self.install())
        epmd_port = _EPMD_PORT + self.port_offset
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.ports.amqp}",
            "distribution.listener.interface": HOST,
        }
        env = {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self.directory),
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(epmd_port),
            "RABBITMQ_CONFIG_FILE": str(self._write_settings("rabbitmq.conf", settings)),
            "RABBITMQ_DIST_PORT": str(_DISTRIBUTION_PORT + self.port_offset),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.directory / "plugins"),
            "RABBITMQ_LOG_BASE": str(self.directory),
            "RABBITMQ_MNESIA_BASE": str(self.data),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            # Makes the start script exec the VM, so that `pid` is the broker's.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        # Left to itself, Erlang starts a port mapper that outlives the broker.
        self._spawn("epmd", [prefix / "bin/epmd"], env)
        wait_until(lambda: accepts(epmd_port), "Erlang's port mapper")
        server = self._spawn("rabbitmq", [prefix / "lib/rabbitmq/sbin/rabbitmq-server"], env)
        wait_until(lambda: accepts(self.ports.amqp) or not server.running, "RabbitMQ", 120)
        if not server.running:
            raise server.failure("did not start")
