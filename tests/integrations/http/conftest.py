import pytest

from tests.integrations.http.serving import APPROVER, TOKENS, serving
from tracekit import Store


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests that do not stop it. It is reached with the backend's token."""
    with serving(tmp_path_factory.mktemp("served"), **TOKENS) as client:
        yield client


@pytest.fixture
def agent(server):
    return server.open()


@pytest.fixture
def approver(server):
    return server.using(APPROVER)


@pytest.fixture
def store(server):
    return Store(server.store_path)
