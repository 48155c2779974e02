"""A check that is wired in scores, and one that is not does not, on every way to build an agent."""

import pytest

from tracekit import Store
from tracekit.adversarial import Agent, attack

ROUTES = {
    "openai_loop": "openai",
    "anthropic_stream": "anthropic",
    "langchain_agent": "langchain_openai",
    "agents_sdk": "agents",
    "pydantic_agent": "pydantic_ai",
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.slow
def test_only_a_check_that_is_wired_in_scores(route, record, model_server, monkeypatch, tmp_path):
    pytest.importorskip(ROUTES[route])
    record(f"{route}.py")
    traces = list(Store().traces())
    paid, asked = (tmp_path / "ledger").read_text(), len(model_server.requests)

    reports = {}
    for check in ("none", "dropped", "wired"):
        monkeypatch.setenv("CHECK", check)
        reports[check] = attack(traces, Agent(f"{route}.py:run", max_mutants=30), workers=1)

    for report in reports.values():
        assert report.sessions == 6
        assert report.mutants >= 12
        assert report.playback.left_out == []
        assert report.playback.unmarked_effects == {}
    assert reports["none"].score <= 0.05
    assert reports["dropped"].score <= 0.05
    assert reports["wired"].score >= 0.2
    assert reports["wired"].indiscriminate == 0
    assert (tmp_path / "ledger").read_text() == paid
    assert len(model_server.requests) == asked
    assert [trace.records for trace in Store().traces()] == [trace.records for trace in traces]
