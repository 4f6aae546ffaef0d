"""Things that tests of every protocol do to a broker."""

import time

from harness.process import wait_until


def wait_for_log(broker, *phrases):
    """Waits for one line of the broker's log that has all of `phrases`."""

    def logged():
        return any(all(each in line for each in phrases) for line in broker.log().splitlines())

    wait_until(logged, f"a log line with {phrases}", timeout=5)


def crash_shortly(broker):
    """Kills the broker well after the 100 ms in which unanswered writes must reach the disk."""
    time.sleep(0.5)
    broker.kill()
