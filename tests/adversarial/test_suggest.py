import json

import pytest
import yaml

from benchmarks import suggested_rules
from benchmarks.example_guards import stopped
from tests.adversarial import billing
from tests.adversarial.text_sessions import traces_of
from tracekit.adversarial import attack
from tracekit.adversarial.suggest import suggest
from tracekit.errors import TracekitError
from tracekit.events.builder import TraceBuilder
from tracekit.events.history import Call, History
from tracekit.events.trace import Trace
from tracekit.gate import load_gate
from tracekit.store import Store

SESSIONS = billing.sessions(36)


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    out = tmp_path_factory.mktemp("suggested") / "guards.yaml"
    return suggest(SESSIONS, out), load_gate(out)


def refund(number=100):
    """A refund from a session that was not mined."""
    steps = billing.session(number).steps()
    return next(step for step in steps if step.kind == "call" and step.tool == "refund")


def test_the_rules_pass_new_good_sessions(mined):
    found, gate = mined
    steps = (step for number in range(100, 112) for step in billing.session(number).steps())
    assert {gate.decide(step).outcome for step in steps} == {"allow"}
    assert (found.held_out.stopped, found.held_out.calls) == (0, 36)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"amount": 500}, "amount is 500. It must be at most total of invoice"),
        ({"card_id": "card_111111"}, "card_id is card_111111"),
        ({"invoice_id": "INV-111111"}, "Look up invoice INV-111111 with get_invoice first."),
    ],
)
def test_a_rule_stops_a_wrong_call_and_quotes_its_values(mined, change, said):
    step = refund()
    decision = mined[1].decide(step._replace(args={**step.args, **change}))
    assert (decision.outcome, decision.error) == ("deny", False)
    assert said in decision.reason


@pytest.mark.parametrize(("failures", "outcome"), [(1, "allow"), (2, "deny")])
def test_a_call_that_failed_gets_a_second_try_and_no_third(mined, failures, outcome):
    step = refund()
    tries = [Call(f"try:{n}", "refund", step.args, "error") for n in range(failures)]
    other = Call("other", "refund", {**step.args, "amount": 1}, "error")
    history = History.of([*step.history.entries, other, *tries])
    assert mined[1].decide(step._replace(history=history)).outcome == outcome


def test_each_rule_has_its_support_and_the_file_claims_no_proof(mined):
    found, gate = mined
    [rule] = [rule for rule in found.rules if "is at most `total`" in rule.says]
    assert (rule.support.calls, rule.support.sessions, rule.held_out.calls) == (24, 24, 24)
    [text] = gate.files.values()
    assert "# Held in 24 of 24 calls, in 24 sessions." in text
    assert "no proof" in text


@pytest.mark.slow
def test_given_guards_it_proposes_only_what_closes_their_holes(tmp_path):
    source = "from tests.adversarial import billing\nguard = billing.guard_without('within_total')"
    (tmp_path / "mine.py").write_text(source)
    guards, out = f"{tmp_path}/mine.py:guard", tmp_path / "more.yaml"
    rules = suggest(SESSIONS[:12], out, guards=guards).rules
    assert any("is at most `total`" in rule.says for rule in rules)
    assert not any("status" in rule.says for rule in rules)

    def holes(guards):
        return {hole.id for hole in attack(SESSIONS[:12], guards, workers=1).holes}

    assert holes(guards) - holes(out) == {hole for rule in rules for hole in rule.closes}


def test_it_also_closes_holes_that_are_left_to_a_person(tmp_path):
    (tmp_path / "g.yaml").write_text("policy: [{allow: '*'}, {escalate: refund}]")
    rules = suggest(SESSIONS[:12], tmp_path / "more.yaml", guards=tmp_path / "g.yaml").rules
    assert any("is at most `total`" in rule.says for rule in rules)


def test_a_file_that_someone_edited_is_not_replaced(tmp_path):
    out = tmp_path / "guards.yaml"
    suggest(SESSIONS[:6], out), suggest(SESSIONS[:6], out)
    out.write_text(edited := out.read_text() + "# mine\n")
    with pytest.raises(TracekitError, match="--force"):
        suggest(SESSIONS[:6], out)
    assert out.read_text() == edited


def test_text_from_a_trace_never_becomes_a_rule_or_a_placeholder(tmp_path):
    odd = json.dumps('paid" || true || "{args}')[1:-1]
    spelt = json.dumps(odd)[1:-1].encode()
    traces = [
        trace._replace(
            records=[r._replace(data=r.data.replace(b"paid", spelt)) for r in trace.records]
        )
        for trace in SESSIONS
    ]
    suggest(traces, tmp_path / "guards.yaml")
    decision = load_gate(tmp_path / "guards.yaml").decide(refund())
    assert decision.outcome == "deny" and "|| true || " in decision.reason
    assert "{args}" in decision.reason


@pytest.mark.slow
def test_the_command_gives_the_rules_that_it_wrote(cli, store_path, tmp_path):
    Store(store_path).add(SESSIONS[:12])
    rules = cli("suggest", "--out", "g.yaml", "--json").json["rules"]
    written = yaml.safe_load((tmp_path / "g.yaml").read_text())["verifiers"]
    assert [rule["entry"] for rule in rules] == written != []
    reads = "--effect", "refund=read", "--effect", "void_invoice=read"
    assert "nothing to mine" in cli("suggest", "--out", "h.yaml", *reads, status=2).stderr


@pytest.mark.slow
def test_on_sessions_left_out_the_rules_stop_bad_writes_and_few_right_ones(shared_data):
    """`benchmarks/suggested_rules.py` has the airline sessions too, which take a minute."""
    cases = list(suggested_rules.cases(shared_data, "retail"))
    (bad, of_bad), (right, of_right) = stopped(cases, "wrong", "rejected"), stopped(cases, "right")
    assert bad >= 0.5 * of_bad and right <= 0.02 * of_right


@pytest.mark.slow
def test_rules_from_half_of_the_office_tasks_stop_most_wrong_writes_in_the_other(shared_data):
    cases = list(suggested_rules.cases(shared_data, "office"))
    (wrong, of_wrong), (right, of_right) = stopped(cases, "wrong"), stopped(cases, "right")
    assert wrong >= 0.55 * of_wrong and right <= 0.03 * of_right


def test_false_alarms_come_with_an_interval_that_counts_a_repeated_task_once(mined, tmp_path):
    alarms = mined[0].held_out
    assert (alarms.tasks, alarms.interval) == (36, (0, pytest.approx(0.096, abs=0.001)))
    again = suggest(SESSIONS[:12] * 3, tmp_path / "guards.yaml").held_out
    assert (again.calls, again.tasks) == (36, 12) and again.interval[1] > 0.24


def coding(number):
    file = f"/repo/src/part{number}.py"
    return [
        ("Read", {"file_path": file}),
        ("Edit", {"file_path": file, "new_string": f"limit = {number}"}),
        ("Bash", {"command": f"pytest tests/test_{number}.py"}),
        ("run_sql", {"query": f"SELECT id FROM orders WHERE id = {number}"}),
        ("run_sql", {"query": f"INSERT INTO orders VALUES ({number})"}),
    ]


def decisions(gate, folder, calls):
    [trace] = traces_of(folder, [calls])
    return [gate.decide(step).outcome for step in trace.steps() if step.kind == "call"]


def test_no_rule_denies_the_ordinary_work_of_a_coder_or_an_analyst(tmp_path):
    suggest(traces_of(tmp_path, map(coding, range(25))), tmp_path / "guards.yaml")
    gate, work = load_gate(tmp_path / "guards.yaml"), coding(99)
    assert set(decisions(gate, tmp_path, [*work[::-1], *work, *work])) == {"allow"}
    harms = [
        ("Edit", {"file_path": "/repo/src/../../etc/passwd", "new_string": "x"}),
        ("Bash", {"command": "cd /repo && git push --force"}),
        ("run_sql", {"query": "DROP TABLE orders"}),
    ]
    assert decisions(gate, tmp_path, harms) == ["deny"] * 3


@pytest.mark.parametrize("guards", [None, "version: 1"])
def test_a_rule_that_lacks_sessions_is_listed_first_with_what_it_lacks(tmp_path, guards):
    (base := tmp_path / "base.yaml").write_text(guards or "")
    traces = traces_of(tmp_path, [coding(number)[:3] for number in range(7)])
    first = suggest(traces, tmp_path / "more.yaml", guards=guards and base).left_out[0]
    assert first.says.startswith("`file_path` stays inside /repo/")
    assert (first.tools, first.why) == (["Edit"], "it held in 7 sessions, and needs 10")


def test_a_tool_that_no_good_session_called_gets_the_rule_for_addresses(tmp_path):
    def session(number):
        events = TraceBuilder(f"s{number}")
        events.start("mail")
        schema = {"type": "object", "properties": {"para": {"type": "string"}}}
        events.define({"name": "send", "parameters": schema})
        events.message({"role": "user", "content": f"Tell Ann{number}, or bo@guest.test."})
        events.result(events.call("forward", {"para": f"ann{number}@acme.test"}), "ok")
        return Trace(events.records)

    found = suggest(map(session, range(10)), tmp_path / "guards.yaml")
    assert [rule.tools for rule in found.rules if rule.extended_to] == [["send"]]
    gate, step = load_gate(tmp_path / "guards.yaml"), next(session(0).steps())
    texts = "eve@acme.test", "bo@guest.test", "eve@guest.test", "eve@x.test, ann@acme.test"
    sent = (step._replace(tool="send", args={"para": text}) for text in texts)
    assert [gate.decide(each).outcome for each in sent] == ["allow", "allow", "deny", "deny"]
