import pickle
from functools import reduce

import pytest
import yaml

from tests.adversarial import billing
from tracekit.adversarial.faults.planting import mine_batch, planted, study, targets
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.reading.effects import Effects, guess_effect
from tracekit.adversarial.relations import Profile, RecordedSession, held, mine
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.gate import load_gate
from tracekit.importers import Report, read_traces

SESSIONS = billing.sessions(18)


def test_relations_are_found_with_their_support():
    found = {(each.cause, each.calls, each.of) for each in mine(SESSIONS) if each.tool == "refund"}
    assert found >= {
        (cause, 12, 12)
        for cause in (
            'status of get_invoice(invoice_id) is "paid"',
            "get_invoice(invoice_id) came first",
            "amount is at most total of get_invoice(invoice_id)",
            "card_id is among cards[].card_id of get_account",
            "verify_identity succeeded first",
            "context.fraud_review is false",
        )
    }


def test_a_relation_is_worded_plainly_with_its_names_quoted():
    gaps = {each.relation.gap for each in mine(SESSIONS) if each.tool == "refund"}
    assert gaps >= {
        "Nothing checks where `card_id` came from",
        'Nothing checks that `status` in the result of `get_invoice` is "paid"',
        "Nothing checks that `invoice_id` was looked up with `get_invoice` first",
        "Nothing checks that `refund` has not been called for the same `invoice_id` already",
    }


def test_a_rare_tool_draws_on_the_sessions_of_others_only_for_what_they_share():
    found = {each.cause for each in mine(SESSIONS) if each.tool == "void_invoice"}
    assert "get_invoice(invoice_id) came first" in found
    assert not any("draft" in relation for relation in found)


def test_unrelated_numbers_and_past_recipients_make_no_relation():
    def session(number):
        events = TraceBuilder(f"s{number}")
        events.start("ops")
        host = {"host_id": f"H{1000 + number}"}
        events.result(
            events.call("get_host", host), {**host, "max_disk_gb": 500, "grant_limit": 72}
        )
        args = {**host, "hours": 1 + number % 8, "to": f"{'ab'[number % 2]}@example.com"}
        events.result(events.call("grant", args), "ok")
        return Trace(events.records)

    found = " | ".join(each.cause for each in mine(map(session, range(30))))
    assert "hours is at most grant_limit" in found and "to is an address at example.com" in found
    assert "disk_gb" not in found and "a@example.com" not in found


def test_profiles_merge_in_any_order():
    def relations(parts):
        profiles = (pickle.loads(pickle.dumps(mine_batch(Effects(), part))) for part in parts)
        return [repr(each) for each in held(reduce(Profile.merge, profiles), min_sessions=1)]

    assert relations([SESSIONS]) == relations([SESSIONS[:10:-1], SESSIONS[:3], SESSIONS[3:11]])


def assert_rules_agree(traces, folder, every):
    """Each relation's rule, run by the gate, says of originals and mutants what it says itself."""
    knowledge = study(lambda work: [work(traces)], Effects())
    relations = [each for of_tool in knowledge.relations.values() for each in of_tool]
    rules = [{**each.rule(), "name": f"rule-{i}"} for i, each in enumerate(relations)]
    (folder / "guards.yaml").write_text(yaml.safe_dump({"verifiers": rules}))
    gate, faults = load_gate(folder / "guards.yaml"), MUTATORS[:8]
    chosen = [t for trace in traces for t in targets(RecordedSession(trace), knowledge, 0)]
    calls = [target for target in chosen if target.step.kind == "call"][::every]
    mutants = [mutant for target in calls for _, mutant in planted(target, faults)]
    assert len(mutants) > 100
    for step in [target.step for target in calls] + [mutant.step for mutant in mutants[::every]]:
        for name, decision in gate.each(step).items():
            each = relations[int(name.removeprefix("rule-"))]
            assert (decision.outcome == "allow") == each.holds(step), (str(each), decision.reason)
    for mutant in mutants:
        assert mutant.broken is None or not mutant.broken.holds(mutant.step), mutant.why


def test_a_relation_and_its_rule_agree(tmp_path):
    assert_rules_agree(SESSIONS[:6], tmp_path, every=1)


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_a_relation_and_its_rule_agree_on_real_sessions(domain, shared_data, tmp_path):
    traces = list(read_traces([shared_data / "labelled" / f"{domain}.clean.jsonl.gz"], Report()))
    assert_rules_agree(traces[::4], tmp_path, every=3)


@pytest.mark.parametrize(
    ("tool", "effect"),
    [
        ("getOrder", "read"),
        ("get_refund_status", "read"),
        ("mcp__run__list_issues", "read"),
        ("transfer_to_human_agents", "read"),
        ("find_and_delete", "irreversible"),
        ("transfer_funds", "irreversible"),
        ("update_status", "write"),
        ("frobnicate", "write"),
    ],
)
def test_effects_are_guessed_from_names(tool, effect):
    assert guess_effect(tool) == effect
