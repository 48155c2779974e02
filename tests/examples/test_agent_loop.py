import runpy
import sys

import pytest

import tracekit
from tests.conftest import ROOT
from tests.model_server import calls

pytest.importorskip("openai", reason="needs the openai extra")


def look_up(order_id):
    return "get_order", {"order_id": order_id}


def refund(order_id, amount):
    return "refund", {"order_id": order_id, "amount": amount}


@pytest.fixture
def agent(model_server, monkeypatch, capsys):
    """Runs the script afresh, and gives its exit status and all that it printed."""
    for name, value in model_server.environment.items():
        monkeypatch.setenv(name, value)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["agent_loop.py", "--model", "gpt-4o-mini", *args])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(ROOT / "examples" / "agent_loop.py"), run_name="__main__")
        return ended.value.code, "".join(capsys.readouterr())

    with tracekit.instrument():
        yield run


def column(query):
    return tracekit.Store().sql(query).column(0).to_pylist()


def test_the_model_reads_a_denial_and_carries_on(agent, model_server):
    asked = refund("W1", 40), look_up("W1"), refund("W1", 40)
    model_server.replies(*map(calls, asked), "Refunded.")
    assert agent("Refund W1.") == (0, "Refunded.\n")
    assert column("SELECT status FROM tool_calls ORDER BY seq") == ["denied", "ok", "ok"]
    assert column("SELECT input_tokens FROM llm_calls WHERE status = 'ok'") == [1000] * 4


def test_it_pauses_for_an_approval_and_repeats_nothing_when_resumed(agent, model_server):
    both = calls(look_up("W1"), look_up("W2")), calls(refund("W2", 400), refund("W1", 40))
    model_server.replies(*both, "Refunded.")
    status, printed = agent("Refund both.")
    [approval] = tracekit.approvals()
    assert status == 3 and f"approve {approval.event_id}" in printed
    assert agent("--resume", approval.session_id)[0] == 3
    approval.approve("ann")
    assert agent("--resume", approval.session_id) == (0, "Refunded.\n")
    assert column("SELECT status FROM tool_calls WHERE tool = 'refund'") == ["ok", "ok"]
    assert len(model_server.requests[-1].results) == 4
    assert column("SELECT status FROM sessions") == ["completed"]


def test_at_exhaustion_the_model_is_made_to_wrap_up(agent, model_server):
    model_server.script = lambda request: (
        "I gave up." if request.body["tool_choice"] == "none" else calls(look_up("W1"))
    )
    assert agent("Refund W1.") == (0, "I gave up.\n")
    assert "limit_reached" in model_server.requests[-1].results[-1]


def test_a_failed_answer_is_not_printed(agent, model_server):
    model_server.replies("Dear {{name}}, it is refunded.")
    status, printed = agent("Refund W1.")
    assert status == 1 and "it is refunded" not in printed
