"""On a classic queue the worker holds countdowns itself; on a quorum queue the broker does."""

import sys
import time

import kombu.pools
import pytest

from harness.process import wait_until
from tests.amqp import celery_app
from tests.support.amqp import url

TIMEOUT = 60


@pytest.fixture
def app(broker, launch, name, queue_type):
    env = {"AMQP_URL": url(broker), "QUEUE": name, "QUEUE_TYPE": queue_type}
    worker = launch("celery", [sys.executable, celery_app.__file__], **env)
    try:
        wait_until(lambda: " ready." in worker.stderr(), "the worker", TIMEOUT)
        with celery_app.create(url(broker), name, queue_type) as app:
            yield app
    finally:
        # The pools outlive the app, and the next broker may have the same address.
        kombu.pools.reset()
        print(worker.stderr())


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_worker_runs_countdowns_and_retries(app):
    assert app.control.ping(timeout=TIMEOUT, limit=1)
    start = time.time()
    later = app.tasks["attempt"].apply_async([0], countdown=3)
    retried = app.tasks["attempt"].delay(2)
    retries, finished = later.get(TIMEOUT)
    # A countdown in the broker is rounded down to whole seconds.
    assert (retries, finished - start >= 2) == (0, True)
    assert retried.get(TIMEOUT)[0] == 2


@pytest.mark.parametrize(
    "queue_type",
    [
        "quorum",
        pytest.param(
            "classic",
            marks=pytest.mark.plaitmq_only(
                "On RabbitMQ 4 a Celery worker cannot raise its prefetch, and countdowns fill it"
            ),
        ),
    ],
)
def test_long_countdowns_hold_up_no_other_task(app):
    for _ in range(3):
        app.tasks["attempt"].apply_async([0], countdown=3600)
    assert app.tasks["attempt"].delay(0).get(TIMEOUT)[0] == 0
