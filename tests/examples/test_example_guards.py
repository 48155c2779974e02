import pytest

from benchmarks.example_guards import DOMAINS, ROOT, cases, stopped
from tracekit.gate import load_gate


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_strict_guards_add_to_the_others(domain):
    plain, strict = (
        load_gate(ROOT / "examples" / domain / f) for f in ("guards.yaml", "strict.yaml")
    )
    assert set(plain.guard_names) < set(strict.guard_names)


def test_the_example_guards_stop_most_bad_writes_and_few_right_ones(shared_data):
    found = [case for domain in DOMAINS for case in cases(shared_data, domain)]
    (bad, of_bad), (right, of_right) = stopped(found, "wrong", "rejected"), stopped(found, "right")
    assert (of_bad, of_right) == (427, 537)
    assert bad / of_bad >= 0.55 and right / of_right <= 0.03
    assert {case.decision.outcome for case in found} == {"allow", "deny"}
    assert not any(case.decision.error for case in found)
