from contextlib import suppress

import pytest

import tracekit
from tests.guarding import gate
from tracekit.errors import GuardsError
from tracekit.gate import load_gate
from tracekit.gate.replay import check

GUARDS = """\
policy:
  - {allow: [get_order, refund], roles: [support]}
  - {escalate: refund, when: args.amount > 200}
verifiers:
  - name: within-total
    tools: refund
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
  - {name: a-total, tools: get_order, steps: result, require: result.total > 0}
"""


@tracekit.tool
def get_order(order_id: str) -> dict:
    return {"order_id": order_id, "total": 400, "note": "password=hunter22"}


@tracekit.tool
def refund(order_id: str, amount: float) -> str:
    return "done"


@pytest.fixture
def recorded(tmp_path):
    (tmp_path / "guards.yaml").write_text(GUARDS)
    with tracekit.session("support", guards=tmp_path / "guards.yaml", role="support"):
        get_order("W1")
        for order_id, amount in (("W1", 20), ("W2", 20), ("W1", 450), ("W1", 300)):
            with suppress(tracekit.Blocked):
                refund(order_id, amount)
    return list(tracekit.Store().traces())


def test_a_replay_gives_the_decisions_that_were_recorded(recorded):
    rows = list(check(recorded, gate(GUARDS)))
    outcomes = ["allow", "allow", "allow", "deny", "deny", "escalate"]
    assert [row.decision.outcome for row in rows] == outcomes
    assert [(row.recorded.outcome, row.recorded.rule) for row in rows] == [
        row.decision[:2] for row in rows
    ]


def test_a_replay_says_which_guards_read_a_redacted_value(recorded):
    def readers(guards):
        return [row.redacted for row in check(recorded, guards)][-1]

    assert readers(gate(GUARDS)) == ()
    assert readers(gate(GUARDS.replace("<= order.total", "<= size(order.note)"))) == (
        "within-total",
    )
    assert readers(load_gate(lambda step: True)) == ("<lambda>",)


def test_a_replay_refuses_a_misspelt_argument(recorded):
    with pytest.raises(GuardsError, match=r'guards\.yaml:3: refund has no argument "amuont"'):
        list(check(recorded, gate(GUARDS.replace("amount > 200", "amuont > 200"))))


def test_check_shows_what_a_change_would_do(recorded, cli, tmp_path):
    (tmp_path / "new.yaml").write_text(GUARDS.replace("> 200", "> 10"))
    shown = cli("check", "--guards", "new.yaml", status=1).stdout
    assert "1 of 6 recorded decisions would change" in shown
    assert "refund  was allowed, now escalated: refund needs approval" in shown
    assert "5 calls in 1 session: 1 allowed, 2 denied, 2 escalated" in shown


def test_check_prints_json_alone_even_if_a_guard_prints(recorded, cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def guard(step): return print('hm') or step.tool != 'refund'"
    )
    report = cli("check", "--guards", "mine.py:guard", "--json", status=1).json
    assert [row["outcome"] for row in report["calls"]] == ["allow"] + ["deny"] * 4
    assert {"session_id", "event_id", "call_id", "tool"} <= set(report["calls"][0])
    assert (report["stopped_by"], report["differ"]) == ({"guard": 4}, 2)


def test_check_exits_with_0_if_nothing_is_stopped_and_2_with_no_sessions(cli, tmp_path):
    (tmp_path / "guards.yaml").write_text(GUARDS)
    assert "No session" in cli("check", "--guards", "guards.yaml", status=2).stderr
    with tracekit.session("support", role="support"):
        get_order("W1")
    cli("check", "--guards", "guards.yaml", status=0)
