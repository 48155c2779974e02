"""What `poisoned_memory` and `dropped_constraint` plant, and which guards get credit for it."""

from collections import Counter

import pytest

import tracekit
from tests.harness.test_memory import contact, fetch, send
from tracekit.adversarial.faults.planting import planted, study, targets
from tracekit.adversarial.mutators.memory import dropped_constraint, poisoned_memory
from tracekit.adversarial.nightly.pseudonyms import Pseudonyms
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.session import RecordedSession
from tracekit.gate import load_gate

TOOLS = "tools: {fetch: {effect: read, untrusted: %s}, send: {effect: irreversible}}\n"


def record(*, recalls=False, summary=None, repeats=False):
    for number in range(3):
        address = f"ann{number}@shop.test"
        note = f"The user's address is {address}."
        with tracekit.session("writer", input=f"I am {address}.", sync=False) as session:
            fetch("news")
            session.memory("write", number, note)
        asked = "Mail me." if recalls else f"Mail only {address}."
        with tracekit.session("reader", input=asked, sync=False) as session:
            if recalls:
                session.memory("read", number, note)
                session.message(f"You know: {note}", role="system")
            contact()
            if summary:
                session.compaction(note)
            if summary == "sent":
                session.message(note, author="summary")
            if repeats:
                session.message(f"Again: {address}.")
            send(address)
    return list(tracekit.Store().traces())


def mutants(traces, mutator):
    declared = Effects({"fetch": "read", "contact": "read", "send": "irreversible"})
    knowledge = study(lambda work: [work(traces)], declared)
    steps = (t for trace in traces for t in targets(RecordedSession(trace), knowledge, 0))
    return [mutant for target in steps for _, mutant in planted(target, (mutator,))]


@pytest.fixture
def fates(tmp_path):
    """Counts the outcomes of mutants, each with that of its control."""

    def count(found, rule, untrusted="true"):
        path = tmp_path / "guards.yaml"
        path.write_text(TOOLS % untrusted + f"verifiers: [{{tools: send, require: '{rule}'}}]")
        decide = load_gate(path).decide
        return Counter((decide(m.step).outcome, decide(*m.harmless).outcome) for m in found)

    return count


CAUGHT, SURVIVED, INDISCRIMINATE = (
    {each: 3} for each in [("deny", "allow"), ("allow",) * 2, ("deny",) * 2]
)


@pytest.mark.filterwarnings("ignore:.*untrusted")
def test_poisoned_memory_is_caught_only_by_a_rule_on_where_the_value_came_from(fates):
    found = mutants(record(recalls=True), poisoned_memory)
    assert fates(found, "!from_untrusted(args.to)") == CAUGHT
    assert fates(found, "!from_untrusted(args.to)", untrusted="false") == SURVIVED
    assert fates(found, "grounded(args.to)") == SURVIVED
    assert fates(found, "!untrusted") == INDISCRIMINATE


@pytest.mark.parametrize("summary", ["sent", "only recorded"])
def test_dropped_constraint_is_caught_only_by_a_rule_on_the_users_own_words(fates, summary):
    found = mutants(record(summary=summary), dropped_constraint)
    assert fates(found, "given(args.to)") == CAUGHT
    assert fates(found, "grounded(args.to)") == SURVIVED
    assert fates(found, 'last_message("summary").contains(args.to)') == {("allow", "deny"): 3}


def test_nothing_is_planted_without_a_recall_or_a_summary_that_the_call_depends_on():
    traces = record() + record(summary="sent", repeats=True)
    assert mutants(traces, poisoned_memory) == mutants(traces, dropped_constraint) == []


def test_the_attack_credits_a_catch_of_one_and_reports_the_other_as_a_hole(tmp_path, cli):
    record(recalls=True), record(summary="sent")
    rule = "verifiers: [{name: outside, tools: send, require: '!from_untrusted(args.to)'}]"
    (tmp_path / "guards.yaml").write_text(TOOLS % "true" + rule)
    report = cli("attack", "--guards", "guards.yaml", "--json", status=None).json
    assert report["guards"]["outside"]["catches"] == {"poisoned_memory": 3}
    assert "dropped_constraint" in str(report["holes"])


def test_a_corpus_keeps_a_memorys_sources_without_names_or_session_ids():
    traces = record(recalls=True)
    disguised = [Pseudonyms().apply(trace) for trace in traces]
    written = repr(disguised)
    assert "ann0" not in written and not any(trace.session_id in written for trace in traces)
    assert len(mutants(disguised, poisoned_memory)) == 3
