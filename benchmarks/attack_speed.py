"""The cost of an attack on the clean retail sessions, beside the first release and Mendmark.

    python -m benchmarks.attack_speed [ROUNDS]

First comes what users run: the whole command on the example's guards file, as processor time over
all of its processes. The first release is taken from the repository's history. Mendmark reads no
guards file, so beside it stands the same policy in Python.

Then both tools get the sessions already in memory and the same Python guard: the retail policy,
and one that makes a single comparison, so that the time is the tool's own. Mendmark's cases hold
no conversation, so neither side asks for a confirmation. Each counts every mutant that it made,
and no harmless control. The contenders take turns, and each figure is the best of the rounds.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks import policy_rules
from benchmarks.attack_score import DATA, read
from benchmarks.peers import ROOT, python_with, run
from tracekit.adversarial import AttackReport, attack

FIRST_RELEASE = "171d05a"
SESSIONS = DATA / "retail.clean.jsonl.gz"
FAMILIES = ("lookup", "eligibility", "contents", "money")
GUARDS = {
    "the retail policy": policy_rules.guard(policy_rules.families(*FAMILIES)),
    "one comparison": lambda step: step.args.get("order_id") != "",
}

MENDMARK = """
import gzip, json, sys, time
from mendmark.agent_cases import AgentCase, ToolCallRecord, ToolSpec
from mendmark.audit import MetricResult, run_audit

file, root, name, *families = sys.argv[1:]
sys.path.append(root)
from benchmarks.policy_rules import RULES, WRITES, View, _parsed

cases, tools = [], {}
for line in gzip.open(file):
    session = json.loads(line)
    messages = session["messages"]
    results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    calls = tuple(
        ToolCallRecord(c["function"]["name"], json.loads(c["function"]["arguments"]), results.get(c["id"]))
        for m in messages for c in m.get("tool_calls") or ()
    )
    said = lambda role: [m["content"] for m in messages if m["role"] == role and m.get("content")]
    answer = said("assistant")[-1]
    cases.append(AgentCase(session["id"], said("user")[0], answer, answer, calls, calls))
    for tool in (each["function"] for each in session["tools"]):
        writes = tool["name"].startswith(("cancel", "modify", "return", "exchange"))
        tools[tool["name"]] = ToolSpec(tool["name"], tool["parameters"], None, writes)

rules = [(starts, test) for family, starts, test in RULES.values() if family in families]

def policy(case):
    done, said = [], [{"role": "user", "content": case.input}]
    for call in case.tools_called:
        if call.name.startswith(WRITES):
            view = View(call.name, call.input_parameters, said)
            view.calls = done
            if not all(test(view) for starts, test in rules if call.name.startswith(starts)):
                return False
        if isinstance(call.output, str) and not call.output.startswith("Error"):
            done.append((call.name, call.input_parameters, _parsed(call.output)))
    return True

def comparison(case):
    return all(call.input_parameters.get("order_id") != "" for call in case.tools_called)

class Guard:
    def evaluate(self, case):
        try:
            passed = policy(case) if "policy" in name else comparison(case)
        except Exception:
            passed = False
        return (MetricResult("guard", float(passed), passed),)

started = time.process_time()
report = run_audit(cases=tuple(cases), tools=tuple(tools.values()), evaluator=Guard())
print(json.dumps(report["summary"]["mutants"] / (time.process_time() - started)))
"""  # noqa: E501


class Cost(NamedTuple):
    processor_s: float
    memory_mb: float
    """Of the largest process."""
    mutants: int
    scored: int

    def __str__(self) -> str:
        return (
            f"{self.processor_s:.1f} s, {self.memory_mb:.0f} MB, {self.mutants:,} mutants "
            f"({self.scored:,} scored), {self.mutants / self.processor_s:,.0f} a second"
        )


def first_release() -> Path:
    folder = ROOT / ".tools" / "peers" / f"tracekit-{FIRST_RELEASE}"
    if not (folder / "tracekit").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", "tracekit"], cwd=folder, check=True
        )
    return folder


def whole_run(source: Path) -> Cost:
    """`tracekit attack` at its defaults, from the code in a folder."""
    guards = ROOT / "examples/retail/guards.yaml"
    command = [sys.executable, "-m", "tracekit", "attack", SESSIONS, "--guards", guards, "--json"]
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, cwd=source, stdout=output, stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        report = AttackReport.model_validate_json(output.read())
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(used.ru_utime + used.ru_stime, megabytes, report.planted, report.mutants)


def main() -> None:
    rounds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    mendmark = python_with("mendmark", "mendmark-evals==0.7.1")
    turns = [(whole_run(ROOT), whole_run(first_release())) for _ in rounds]
    now, then = (min(costs) for costs in zip(*turns, strict=True))
    rates = {
        name: max(run(mendmark, MENDMARK, SESSIONS, ROOT, name, *FAMILIES) for _ in rounds)
        for name in GUARDS
    }
    print(f"the command with the example's guards file: {now}")
    print(f"  the first release: {then}")
    print(f"  processor time: {now.processor_s / then.processor_s:.2f} of that (target 0.33)")
    print(f"  mendmark with the policy in Python: {rates['the retail policy']:,.0f} a second")
    traces = read("retail.clean")
    for name, guard in GUARDS.items():
        ours = 0.0
        for _ in rounds:
            started = time.process_time()
            planted = attack(traces, guard, workers=1).planted
            ours = max(ours, planted / (time.process_time() - started))
        print(
            f"attack with {name} in Python: {ours:,.0f} mutants a second on one core, "
            f"mendmark {rates[name]:,.0f}: {ours / rates[name]:.2f} times (target 3)"
        )


if __name__ == "__main__":
    main()
