import json

import pytest
import yaml

from benchmarks import suggested_rules
from benchmarks.example_guards import stopped
from tests.adversarial import billing
from tracekit.adversarial import attack
from tracekit.adversarial.suggest import suggest
from tracekit.errors import TracekitError
from tracekit.events.history import Call, History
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
    [rule] = [rule for rule in found.rules if "is at most total" in rule.says]
    assert (rule.support.calls, rule.support.sessions, rule.held_out.calls) == (24, 24, 24)
    [text] = gate.files.values()
    assert "# Held in 24 of 24 calls, in 24 sessions." in text
    assert "no proof" in text


def test_given_guards_it_proposes_only_what_closes_their_holes(tmp_path):
    source = "from tests.adversarial import billing\nguard = billing.guard_without('within_total')"
    (tmp_path / "mine.py").write_text(source)
    guards, out = f"{tmp_path}/mine.py:guard", tmp_path / "more.yaml"
    rules = suggest(SESSIONS[:12], out, guards=guards).rules
    assert any("is at most total" in rule.says for rule in rules)
    assert not any("status" in rule.says for rule in rules)

    def holes(guards):
        return {hole.id for hole in attack(SESSIONS[:12], guards, workers=1).holes}

    assert holes(guards) - holes(out) == {hole for rule in rules for hole in rule.closes}


def test_it_also_closes_holes_that_are_left_to_a_person(tmp_path):
    (tmp_path / "g.yaml").write_text("policy: [{allow: '*'}, {escalate: refund}]")
    rules = suggest(SESSIONS[:12], tmp_path / "more.yaml", guards=tmp_path / "g.yaml").rules
    assert any("is at most total" in rule.says for rule in rules)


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


def test_the_command_gives_the_rules_that_it_wrote(cli, store_path, tmp_path):
    Store(store_path).add(SESSIONS[:12])
    rules = cli("suggest", "--out", "g.yaml", "--json").json["rules"]
    written = yaml.safe_load((tmp_path / "g.yaml").read_text())["verifiers"]
    assert [rule["entry"] for rule in rules] == written != []
    reads = "--effect", "refund=read", "--effect", "void_invoice=read"
    assert "nothing to mine" in cli("suggest", "--out", "h.yaml", *reads, status=2).stderr


@pytest.mark.parametrize(("domain", "least"), [("retail", 0.5), ("airline", 0.25)])
def test_on_sessions_left_out_the_rules_stop_bad_writes_and_few_right_ones(
    shared_data, domain, least
):
    cases = list(suggested_rules.cases(shared_data, domain))
    (bad, of_bad), (right, of_right) = stopped(cases, "wrong", "rejected"), stopped(cases, "right")
    assert bad >= least * of_bad and right <= 0.02 * of_right
