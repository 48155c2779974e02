"""A release of a library that lacks what tracekit hooks into is refused before anything runs."""

import pkgutil

import pytest

import tracekit
from tests.integrations.frameworks.conftest import import_drivers

drivers = import_drivers()


@pytest.mark.parametrize(
    ("start", "owner", "name"),
    [
        (
            drivers.TracekitMiddleware,
            "langchain.agents.middleware:AgentMiddleware",
            "wrap_tool_call",
        ),
        (
            drivers.TracekitCapability,
            "pydantic_ai.capabilities:AbstractCapability",
            "get_wrapper_toolset",
        ),
        (drivers.TracekitRunner, "agents:RunState", "_find_nested_approval_state"),
        (tracekit.instrument, "openai._base_client:SyncAPIClient", "_process_response"),
    ],
)
def test_a_missing_name_is_named_with_a_release_that_has_it(monkeypatch, start, owner, name):
    monkeypatch.delattr(pkgutil.resolve_name(owner), name)
    with pytest.raises(tracekit.TracekitError, match=rf"has no .*{name}.*pip install"):
        start()
