import pytest

from tracekit.store import Store


@pytest.fixture
def store():
    return Store()
