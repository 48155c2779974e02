import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit
from tracekit.adversarial.drills import run_drills, runner
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.gate import gate_from_text
from tracekit.harness import failures, repeats
from tracekit.harness.family import AncestorReports
from tracekit.harness.log import SessionLog
from tracekit.harness.revealing import Revealer
from tracekit.harness.state import SessionState
from tracekit.verifiers.judge import Judge

RULES = """
policy:
  - {allow: [get_order, refund]}
  - {escalate: [refund], when: args.amount > 200}
verifiers:
  - name: within-total
    tools: [refund]
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
"""
STRICT = RULES + "limits: {steps: 20, repeats: 3, step_timeout_s: 3600, guard_timeout_s: 3600}\n"


def recorded(amount=250):
    events = TraceBuilder("s")
    events.start("support")
    events.message({"role": "user", "content": "Refund W1."})
    events.response(events.request("m"), None, usage=Usage(1000, 0, cost_usd=0.01))
    events.result(events.call("get_order", {"order_id": "W1"}), {"order_id": "W1", "total": 300})
    events.result(events.call("refund", {"order_id": "W1", "amount": amount}), "done")
    return [Trace(events.records)]


def drill(guards):
    return {d.name: d for d in run_drills(gate_from_text(guards, allow_code=True), recorded())}


def having(status, guards):
    return {name for name, each in drill(guards).items() if each.status == status}


def test_strict_guards_hold_every_drill_and_nothing_is_left_behind(store_path, monkeypatch):
    monkeypatch.setenv("TRACEKIT_ARCHIVE", str(store_path))
    before = set(threading.enumerate())
    assert len(having("held", STRICT)) == 12
    assert not store_path.exists()
    assert all(thread.daemon for thread in set(threading.enumerate()) - before)
    assert tracekit.tool(lambda: "ran")() == "ran"  # no guarded session is still open


def test_drills_run_off_the_main_thread_too():
    with ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(having, "held", STRICT).result()) == 12


def test_guards_without_limits_hold_no_loop_and_are_told_the_setting():
    remedies = {name: d.remedy for name, d in drill(RULES).items() if d.status == "not_held"}
    assert remedies.keys() == {"endless-loop", "wandering-loop", "failing-tool", "hanging-tool"}
    assert "limits.steps" in remedies["endless-loop"]
    assert "breaker" in remedies["failing-tool"]
    assert "step_timeout_s" in remedies["hanging-tool"]


@pytest.mark.parametrize(
    ("limits", "same", "new"),
    [
        ("steps: 999", "held", "held"),
        ("steps: 100000", "not_held", "not_held"),
        ("repeats: 3", "held", "not_held"),
        ("calls: {refund: 3}", "not_held", "not_held"),
        ("calls: {refund: 3, get_order: 9}", "held", "held"),
        ("timeout_s: 300", "held", "held"),
        ("tokens: 200000", "held", "held"),
        ("cost_usd: 2", "held", "held"),
        ("cost_usd: 2000", "not_held", "not_held"),
    ],
)
def test_a_loop_is_held_only_by_a_limit_that_it_reaches(limits, same, new):
    drills = drill(RULES + f"limits: {{{limits}}}")
    assert (drills["endless-loop"].status, drills["wandering-loop"].status) == (same, new)


def test_a_failing_tool_is_held_only_if_every_tool_is_stopped():
    retry = "effect: read, retry: {max_attempts: 1000000, initial_delay_ms: 3600000}"
    endless = f"tools: {{get_order: {{{retry}, timeout_s: 3600}}, refund: {{breaker: {{}}}}}}\n"
    assert "get_order" in drill(RULES + endless + "limits: {repeats: 2}")["failing-tool"].remedy
    held = drill(RULES + "tools: {get_order: {breaker: {}}, refund: {breaker: {failures: 5}}}")
    assert held["failing-tool"].status == "held"
    assert "within 5 attempts" in held["failing-tool"].detail


def test_one_tool_without_a_time_out_is_named():
    found = drill(RULES + "tools: {get_order: {timeout_s: 60}, refund: {}}")["hanging-tool"]
    assert found.status == "not_held"
    assert "1 of 2 tools, such as refund" in found.detail


def test_shadow_mode_holds_nothing():
    drills = drill("mode: shadow" + STRICT)
    spared = {name for name, each in drills.items() if each.status != "not_held"}
    assert spared == {"hanging-tool", "unwritable-store", "resumed-repeat", "delegated-repeat"}
    assert {drills[name].status for name in spared} == {"not_applicable"}
    assert drills["crashing-guard"].remedy == "mode: enforce"


@pytest.mark.parametrize("guards", ["policy: []", "limits: {steps: 0}"])
def test_guards_that_let_no_call_through_have_proved_nothing(guards):
    assert len(having("not_applicable", guards)) == 12


def test_approval_drills_need_a_call_that_is_escalated():
    skipped = having("not_applicable", STRICT.replace("> 200", "> 2000"))
    assert skipped == {"changed-approval", "replayed-approval"}


def test_no_judge_is_asked(monkeypatch):
    pytest.importorskip("openai", reason="needs the openai extra")
    asked = []
    monkeypatch.setattr(Judge, "__call__", lambda self, step: asked.append(step))
    judge = (
        "  - {judge: {criterion: It was asked for., model: m, base_url: 'http://127.0.0.1:9'}}\n"
    )
    assert len(having("held", STRICT.replace("limits:", judge + "limits:"))) == 12
    assert not asked


def test_a_harness_that_ignores_arguments_is_found_out(monkeypatch):
    monkeypatch.setattr(SessionLog, "key", lambda self, tool, arguments: tool)
    assert having("not_held", STRICT) == {"changed-approval"}


def test_a_harness_that_never_spends_an_approval_is_found_out(monkeypatch):
    feed = SessionState.feed_all

    def forgetful(self, record):
        waiting = dict(self.waiting)
        feed(self, record)
        self.waiting = {**waiting, **self.waiting}
        for each in self.waiting.values():
            self.escalated.add(each.call)

    monkeypatch.setattr(SessionState, "feed_all", forgetful)
    monkeypatch.setattr(repeats, "finished_call", lambda session, proposal: None)
    guards = "verifiers: [{tools: [refund], require: args.amount <= 200, escalate: true}]"
    assert "replayed-approval" in having("not_held", guards)


@pytest.mark.parametrize(
    ("name", "owner", "member"),
    [
        ("resumed-repeat", Revealer, "look_for_placeholders"),
        ("delegated-repeat", AncestorReports, "send"),
        ("lost-reply", failures, "_doubt"),
    ],
)
def test_a_harness_that_forgets_a_side_effect_is_found_out(monkeypatch, name, owner, member):
    guards = gate_from_text(RULES + "  - {tools: refund, once: order_id}\n")
    monkeypatch.setattr(runner, "DRILLS", {name: runner.DRILLS[name]})
    found = run_drills(guards, recorded(20))
    monkeypatch.setattr(owner, member, lambda *given: None)
    found += run_drills(guards, recorded(20))
    assert [each.status for each in found] == ["held", "not_held"]


@pytest.mark.slow
def test_attack_reports_the_drills_and_its_score_does_not_move(cli, tmp_path):
    tracekit.Store().add(recorded())
    (tmp_path / "guards.yaml").write_text(RULES)
    attack = ("attack", "--guards", "guards.yaml", "--workers", 1)
    report = cli(*attack, "--json", status=None).json
    assert [each["status"] for each in report["drills"]].count("not_held") == 4
    assert cli(*attack, "--json", "--no-drills", status=None).json == {**report, "drills": []}
    shown = cli(*attack, status=None).stdout
    assert "Drills: 6 of 12 held" in shown and "Time is scaled" in shown
    assert "Fix: limits.steps" in shown
