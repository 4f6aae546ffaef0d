"""RabbitMQ, from conda-forge."""

import os
from pathlib import Path

from harness.brokers.base import Broker
from harness.network import HOST, accepts
from harness.paths import cached
from harness.process import Process, require, run, wait_until

_VERSION = "4.2"
_SCRIPTS = "lib/rabbitmq/sbin"
_EPMD_PORT = 4369
_DISTRIBUTION_PORT = 25672


class RabbitMq(Broker):
    """One node with stock settings. Its only plugin is the consistent-hash exchange."""

    @classmethod
    def install(cls) -> str:
        def create(prefix: Path) -> None:
            micromamba = require("micromamba", "it installs RabbitMQ; see mamba.readthedocs.io")
            channel = ["--override-channels", "--channel", "conda-forge"]
            run([micromamba, "create", "-y", "-p", prefix, *channel, f"rabbitmq-server={_VERSION}"])

        return str(cached(f"rabbitmq-{_VERSION}", create))

    def start(self) -> None:
        prefix = Path(self.install())
        env = self._configure(prefix)
        # Left to itself, Erlang starts a port mapper that outlives the broker.
        self._spawn("epmd", [prefix / "bin/epmd"], env)
        wait_until(lambda: accepts(_EPMD_PORT + self.port_offset), "Erlang's port mapper")
        server = self._spawn("rabbitmq", [prefix / _SCRIPTS / "rabbitmq-server"], env)
        wait_until(lambda: accepts(self.ports.amqp) or not server.running, "RabbitMQ", 120)
        if not server.running:
            raise server.failure("did not start")

    def add_virtual_host(self, name: str) -> None:
        """Creates a virtual host in which `guest` may do anything."""
        self._control("add_vhost", name)
        self._control("set_permissions", "--vhost", name, "guest", ".*", ".*", ".*")

    def _control(self, *arguments: str) -> None:
        prefix = Path(self.install())
        command = [str(prefix / _SCRIPTS / "rabbitmqctl"), *arguments]
        control = Process("rabbitmqctl", command, self.directory, self._configure(prefix))
        if control.wait() != 0:
            raise control.failure("failed")

    def _configure(self, prefix: Path) -> dict[str, str]:
        """Writes the node's settings and returns the environment that leads to them."""
        plugins = self.directory / "plugins"
        plugins.write_text("[rabbitmq_consistent_hash_exchange].\n")
        settings = {
            "listeners.tcp.1": f"{HOST}:{self.ports.amqp}",
            "distribution.listener.interface": HOST,
        }
        return {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "HOME": str(self.directory),
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(_EPMD_PORT + self.port_offset),
            "RABBITMQ_CONFIG_FILE": str(self._write_settings("rabbitmq.conf", settings)),
            "RABBITMQ_DIST_PORT": str(_DISTRIBUTION_PORT + self.port_offset),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(plugins),
            "RABBITMQ_LOG_BASE": str(self.directory),
            "RABBITMQ_MNESIA_BASE": str(self.data),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            # Makes the start script exec the VM, so that `pid` is the broker's.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
