import pytest

from harness.clients import LIBRARIES
from tests.support.java import finish

AS_SENT = range(9)


@pytest.mark.parametrize("library", LIBRARIES["amqp"])
@pytest.mark.parametrize(
    ("maximum", "priorities", "order"),
    [
        pytest.param(10, [1, 5, 1], [3, 4, 5, 0, 1, 2, 6, 7, 8], id="highest first"),
        pytest.param(10, [10, 50, 10], AS_SENT, id="above the maximum ranks as the maximum"),
        pytest.param("none", [1, 5, 1], AS_SENT, id="no priorities unless declared"),
    ],
)
def test_priorities_example(client, maximum, priorities, order):
    expected = [f"消息{number} priority {priorities[number // 3]}" for number in order]
    # The second run deletes what the first declared.
    for _ in range(2):
        run = finish(client.example("AmqpPriorities", maximum, *priorities))
        assert run.lines("received ") == expected
