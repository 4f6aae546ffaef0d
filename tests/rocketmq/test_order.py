"""Orderly consumers keep each key's order through everything that can happen to their group."""

from contextlib import ExitStack, closing

import pytest

from harness.process import wait_until
from tests.support.java import JavaClient, finish

KEYS = 100


class Work:
    """The file in which all members record each message as they process it."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def steps(self):
        lines = map(str.split, self.path.read_text().split("\n")[:-1])
        return [(member, int(key), int(number)) for member, key, number in lines]

    def wait_for(self, *members):
        """Waits until each of the members has processed a few more messages."""
        start = len(self.steps())

        def all_are_working():
            names = [member for member, _, _ in self.steps()[start:]]
            return all(names.count(member) >= 30 for member in members)

        wait_until(all_are_working, f"work by {members}", timeout=90)

    def latest(self):
        """The number that each key was last seen with."""
        return {key: number for _, key, number in self.steps()}

    def jumps(self):
        """Steps that skip ahead. A replay goes back, and must then pass every number again."""
        latest, jumps = {}, []
        for member, key, number in self.steps():
            if number > latest.get(key, -1) + 1:
                jumps.append(f"{member} took key {key} from {latest.get(key)} to {number}")
            latest[key] = number
        return jumps


@pytest.fixture
def work(tmp_path):
    return Work(tmp_path / "work")


@pytest.fixture
def join(broker, name, tmp_path, work):
    with ExitStack() as stack:

        def start(member, library):
            (home := tmp_path / member).mkdir()
            client = stack.enter_context(
                closing(JavaClient(broker, "rocketmq", library, name, home))
            )
            return client.start("Order.consume", member, work.path)

        yield start


def test_keys_stay_in_order_and_nothing_is_lost(broker, client, join, work):
    sender = client.start("Order.send", KEYS)
    sender.wait_for_lines("sent ")
    join("stayer", "rocketmq-5.3")
    work.wait_for("stayer")
    victim, leaver = join("victim", "rocketmq-5.5"), join("leaver", "rocketmq-4.9")
    work.wait_for("stayer", "victim", "leaver")

    broker.kill()
    broker.start()
    sender.wait_for_lines("sent ", len(sender.lines("sent ")) + 2, timeout=60)
    work.wait_for("stayer", "victim", "leaver")

    # The rest happens while the victim's locks are still held.
    victim.kill()
    leaver.close_stdin()
    finish(leaver)
    join("latecomer", "rocketmq-5.3")
    work.wait_for("stayer", "latecomer")
    sender.close_stdin()
    last = int(finish(sender).lines("sent ")[-1])

    expected = dict.fromkeys(range(KEYS), last)
    wait_until(lambda: work.jumps() or work.latest() == expected, "every key's end", timeout=120)
    assert work.jumps() == []
