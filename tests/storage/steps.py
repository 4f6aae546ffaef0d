"""What the storage tests do to a broker and to its stopped data directory."""

import subprocess
from itertools import islice

from harness.brokers import Plaitmq
from harness.scale.amqp import Amqp
from tests.support.amqp import connect, ready


def body(queue, number, size=100):
    """Text that can be found in the data files, and says which message it is."""
    return f"{queue} {number} ".ljust(size, ".").encode()


def store(broker, queue, numbers, size=100):
    """Publishes durably, each message in a batch of its own."""
    with Amqp(broker) as amqp:
        amqp.declare(queue)
        for number in numbers:
            amqp.publish(queue, body(queue, number, size))
            amqp.wait_for_confirms()


def take_all(broker, queue):
    """Consumes as many messages as the queue counts, and returns their bodies."""
    with connect(broker) as connection:
        channel = connection.channel()
        count = ready(channel, queue)
        texts = []
        # With acknowledgements, so that a message published meanwhile stays in the queue.
        for method, _, received in islice(channel.consume(queue, inactivity_timeout=20), count):
            assert method, f"only {len(texts)} of {count} messages came"
            channel.basic_ack(method.delivery_tag)
            texts.append(received.decode())
        return texts


def take_numbers(broker, queue):
    """Like `take_all`, for messages made by `body`, which must be intact."""
    texts = take_all(broker, queue)
    numbers = [int(text.split()[1]) for text in texts]
    for number, text in zip(numbers, texts, strict=True):
        assert text.encode() == body(queue, number, len(text))
    return numbers


def command(broker, *arguments):
    """Runs a plaitmq command on the broker's data directory."""
    line = [Plaitmq.install(), *map(str, arguments), "--data-dir", broker.data]
    result = subprocess.run(line, capture_output=True, text=True, timeout=30, check=False)
    print(line, result.stdout, result.stderr, sep="\n")
    assert "panicked" not in result.stderr
    return result


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}
