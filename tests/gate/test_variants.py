"""Reusing verdicts across the mutants of a step changes no decision."""

from itertools import islice

import pytest

from tests.adversarial import billing
from tests.conftest import ROOT
from tracekit.adversarial import attack
from tracekit.gate import load_gate
from tracekit.gate.variants import Variants
from tracekit.importers import Report, read_traces


@pytest.fixture
def compare(monkeypatch):
    """Attacks, and holds each decision against what the gate makes of that step by itself."""
    decide, compared = Variants.decide, []

    def run(traces, gate):
        def checked(self, step, *, ask_all, **options):
            found, plain = decide(self, step, ask_all=ask_all, **options), gate.decide(step)
            assert (*found.decision[:2], found.decision.error) == (*plain[:2], plain.error)
            if ask_all:
                alone = {n: d.error for n, d in gate.each(step).items() if d.outcome != "allow"}
                assert {stop.rule: stop.error for stop in found.stops} == alone
            compared.append(plain.outcome)
            return found

        monkeypatch.setattr(Variants, "decide", checked)
        attack(traces, gate, workers=1)
        assert {"allow", "deny"} <= set(compared)

    return run


def test_on_billing_sessions(compare):
    compare(billing.sessions(4), load_gate(ROOT / "tests/adversarial/released/guards.yaml"))


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_on_real_sessions(compare, shared_data, domain):
    traces = read_traces([shared_data / f"labelled/{domain}.clean.jsonl.gz"], Report())
    compare(list(islice(traces, 0, 60, 10)), load_gate(ROOT / f"examples/{domain}/guards.yaml"))
