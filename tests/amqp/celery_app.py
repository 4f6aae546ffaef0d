"""The Celery application of test_celery.py, for both its worker and its caller."""

import os
import time

from celery import Celery
from kombu import Exchange, Queue


def attempt(task, failures):
    """Succeeds after `failures` retries, and returns their number and the time."""
    if task.request.retries < failures:
        raise task.retry(countdown=1)
    return task.request.retries, time.time()


def create(url, queue, queue_type):
    app = Celery(broker=url, backend="rpc://", set_as_current=False)
    arguments = {"x-queue-type": queue_type}
    app.conf.update(
        broker_transport_options={"confirm_publish": True},
        task_acks_late=True,
        task_default_queue=queue,
        # Celery delays in the broker only for a quorum queue behind a topic exchange.
        task_queues=[Queue(queue, Exchange(queue, "topic"), queue, queue_arguments=arguments)],
        worker_prefetch_multiplier=1,
    )
    app.task(attempt, name="attempt", bind=True)
    return app


if __name__ == "__main__":
    worker = create(os.environ["AMQP_URL"], os.environ["QUEUE"], os.environ["QUEUE_TYPE"])
    worker.worker_main(["worker", "--concurrency=1", "--loglevel=INFO", "--without-mingle"])
