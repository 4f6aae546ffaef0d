import pytest

from tests.storage.stream import Stream


@pytest.fixture
def stream(broker, name):
    with Stream(broker, name) as stream:
        yield stream
