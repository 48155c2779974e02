"""Mutants a second with one Python guard, against `mendmark-evals`.

Both tools get the clean retail sessions, already in memory, and the same guard: first the retail
policy, then one that makes a single comparison, so that the time is the tool's own. Mendmark's
cases hold calls and no conversation, so neither side asks for a confirmation. Each is timed from
sessions to report, at its defaults, and counts every mutant that it put to the guard. Harmless
controls are not counted. The two take turns, and each figure is the best of three.
"""

import time

from benchmarks import policy_rules
from benchmarks.attack_score import DATA, read
from benchmarks.peers import ROOT, python_with, run
from tracekit.adversarial import attack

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

started = time.perf_counter()
report = run_audit(cases=tuple(cases), tools=tuple(tools.values()), evaluator=Guard())
print(json.dumps(report["summary"]["mutants"] / (time.perf_counter() - started)))
"""  # noqa: E501


def main() -> None:
    mendmark, traces = python_with("mendmark", "mendmark-evals==0.7.1"), read("retail.clean")
    for name, guard in GUARDS.items():
        ours = theirs = 0.0
        for _ in range(3):
            file = DATA / "retail.clean.jsonl.gz"
            theirs = max(theirs, run(mendmark, MENDMARK, file, ROOT, name, *FAMILIES))
            started = time.perf_counter()
            ours = max(ours, attack(traces, guard).planted / (time.perf_counter() - started))
        print(
            f"attack with {name}: {ours:,.0f} mutants a second, mendmark {theirs:,.0f}: "
            f"{ours / theirs:.2f} times (target 3)"
        )


if __name__ == "__main__":
    main()
