from pathlib import Path

import pytest

from tracekit.gate import load_gate
from tracekit.gate.judging import judges_of

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_a_judged_variant_is_the_rules_and_a_judge_of_every_write(domain):
    pytest.importorskip("openai", reason="needs the openai extra")
    rules, judged = (load_gate(EXAMPLES / domain / f"{n}.yaml") for n in ("guards", "judged"))
    assert judged.guard_names == (*rules.guard_names, *judges_of(judged))
    for name, tool in rules.config.tools.items():
        assert judged.guards[-1].covers("call", name) == (tool.effect != "read")
