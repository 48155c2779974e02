import json
from pathlib import Path

import pytest

from tests.model_server import calls
from tracekit import Store
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.models.live import LiveModel
from tracekit.adversarial.playback.models.transport import HttpRequest

pytest.importorskip("openai", reason="needs the openai extra")


def judging(model):
    """The model, and a sound judge of refunds."""

    def script(request):
        if request.tools:
            return model(request)
        asked = json.loads(request.body["messages"][-1]["content"])
        order, refund = [{}, *asked["orders"]][-1], asked["refund"]
        right = refund == {"order_id": order.get("order_id"), "amount": order.get("total")}
        return "PASS" if right and order.get("status") == "delivered" else "FAIL"

    return script


def attacked(file, **options):
    return attack(Store().traces(), Agent(f"{file}:run", **options), workers=1)


@pytest.mark.slow
def test_the_agents_own_judge_is_untested_until_it_is_live(record, model_server, monkeypatch):
    model_server.script = judging(model_server.script)
    record("judged.py")
    asked = len(model_server.requests)

    stale = attacked("judged.py", max_mutants=30)

    assert len(model_server.requests) == asked
    assert stale.undecided > 0
    assert stale.score in (0, None)
    assert any("--live" in each.remedy for each in stale.untested)
    assert not any("amount" in hole.title for hole in stale.holes)

    live = attacked("judged.py", max_mutants=30, live_calls=60)

    assert live.score >= 0.2
    assert len(model_server.requests) - asked == live.playback.live.calls <= 60

    monkeypatch.setenv("CHECK", "dropped")
    assert attacked("judged.py", max_mutants=30, live_calls=60).score == 0


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ("Something is wrong with that order.", "answered"),
        (calls(("refund", {"order_id": "X1", "amount": 1})), "unanswerable call"),
    ],
)
@pytest.mark.slow
def test_the_models_reaction_is_reported_within_the_budget(
    record, model_server, tmp_path, reply, kind
):
    record("openai_loop.py")
    asked, paid = len(model_server.requests), (tmp_path / "ledger").read_text()
    model_server.replies(reply)

    live = attacked("openai_loop.py", max_mutants=30, live_calls=4).playback.live

    assert len(model_server.requests) - asked == live.calls == 4
    assert [each.kind for each in live.reactions] == [kind] * 4
    assert model_server.requests[-1].body["messages"][-1]["role"] == "tool"
    assert (tmp_path / "ledger").read_text() == paid


def test_no_request_goes_to_a_server_that_the_clean_run_did_not_call(model_server):
    model = LiveModel([f"{model_server.openai_url}/chat/completions"], budget=5)
    other_name = model_server.openai_url.replace("127.0.0.1", "localhost")

    for url in (f"{other_name}/chat/completions", f"{model_server.openai_url}/files"):
        assert "does not ask" in model.ask(HttpRequest(url, {}, {}))
    assert model_server.requests == []


def test_a_real_model_reads_corrupted_results(record, llama_url, cli, project, monkeypatch):
    record("openai_loop.py", sessions=3)
    monkeypatch.setenv("OPENAI_BASE_URL", llama_url)
    code = Path("openai_loop.py").read_text()
    Path("openai_loop.py").write_text(code.replace('model="m",', 'model="m", max_tokens=24,'))
    command = "attack", "--agent", "openai_loop.py:run", "--max-mutants", 30, "--workers", 1

    report = cli(*command, "--live", "--live-calls", 3, "--json", cwd=project, status=1).json

    live = report["playback"]["live"]
    assert live["calls"] == 3
    assert live["reactions"]
    assert all(each["text"] and each["why"] for each in live["reactions"])
