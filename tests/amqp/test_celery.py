"""On a classic queue the worker holds countdowns itself; on a quorum queue the broker does."""

import sys
import time

import pytest

from harness.process import wait_until
from tests.amqp import celery_app
from tests.support.amqp import exists, url

TIMEOUT = 60


@pytest.fixture(params=["classic", "quorum"])
def queue_type(request):
    return request.param


@pytest.fixture
def app(broker, launch, name, queue_type):
    env = {"AMQP_URL": url(broker), "QUEUE": name, "QUEUE_TYPE": queue_type}
    worker = launch("celery", [sys.executable, celery_app.__file__], **env)
    try:
        wait_until(lambda: " ready." in worker.stderr(), "the worker", TIMEOUT)
        with celery_app.create(url(broker), name, queue_type) as app:
            yield app
    finally:
        print(worker.stderr())


def test_worker_runs_countdowns_and_retries(app, connection, queue_type):
    attempt = app.tasks["attempt"]
    assert app.control.ping(timeout=TIMEOUT, limit=1)
    assert exists(connection, "queue", "celery_delayed_27") or queue_type == "classic"

    # More than the worker's prefetch, so that the rest pass only if these make room.
    for _ in range(3):
        attempt.apply_async([0], countdown=3600)
    start = time.time()
    later, retried = attempt.apply_async([0], countdown=3), attempt.delay(2)
    for result, retries, seconds in (retried, 2, 1), (later, 0, 2):
        made, finished = result.get(TIMEOUT)
        assert made == retries
        # The broker's countdowns are rounded down to whole seconds.
        assert finished - start >= seconds - 1
