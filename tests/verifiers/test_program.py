import json
import shlex
import sys

import pytest

from tracekit import Step
from tracekit.errors import GuardsError
from tracekit.gate import gate_from_text, load_gate

GUARD = """
import json, sys, time
for line in sys.stdin:
    say = json.loads(line)["args"]["say"]
    if say == "exit":
        sys.exit(1)
    time.sleep(600 if say == "hang" else 0)
    print(say, flush=True)
"""
COMMAND = [sys.executable, "-c", GUARD]


def ask(gate, say):
    decision = gate.decide(Step(tool="t", args={"say": say}, event_id="s:1"))
    return decision.outcome, decision.error


def test_a_program_allows_denies_and_escalates():
    gate = load_gate("exec:" + shlex.join(COMMAND))
    answers = ["true", "false", '{"outcome": "escalate", "reason": "large", "id": "s:1"}']
    assert [ask(gate, say) for say in answers] == [
        ("allow", False),
        ("deny", False),
        ("escalate", False),
    ]


@pytest.mark.parametrize(
    "say", ["exit", "hang", "yes", "1", "{}", "true\ntrue", '{"outcome": "allow", "id": "s:0"}']
)
def test_anything_else_is_an_error_from_which_the_program_recovers(say):
    text = json.dumps(
        {"limits": {"guard_timeout_s": 0.5}, "verifiers": [{"name": "p", "program": COMMAND}]}
    )
    gate = gate_from_text(text, allow_code=True)
    assert ask(gate, "true") == ("allow", False)
    assert ask(gate, say) == ("deny", True)
    assert ask(gate, "true") == ("allow", False)


def test_a_missing_program_denies():
    assert ask(load_gate("exec:no-such-program"), "true") == ("deny", True)


def test_guards_that_may_run_no_code_run_no_program():
    with pytest.raises(GuardsError, match="rules only"):
        gate_from_text("verifiers: [{name: p, program: [ls]}]")
