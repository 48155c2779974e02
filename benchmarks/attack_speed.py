"""Mutants a second with one Python guard, against `mendmark-evals`, and how the cost grows.

Both tools get the clean retail sessions, already in memory, and a guard that makes one comparison
a call, so that the time is the tool's own. Each is timed from sessions to report, at its defaults,
and counts every mutant that it put to the guard. Harmless controls are not counted. Growth is that
of the whole command, on copies of the sessions, in wall time and the peak memory of one process.

    python -m benchmarks.attack_speed [SESSIONS]
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.attack_score import DATA
from benchmarks.peers import python_with, run
from tracekit.adversarial import attack
from tracekit.events.step import Step
from tracekit.importers import Report, read_traces

MENDMARK = """
import json, sys, time
from mendmark.agent_cases import AgentCase, ToolCallRecord, ToolSpec
from mendmark.audit import MetricResult, run_audit

cases, tools = [], {}
for line in open(sys.argv[1]):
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

class Guard:
    def evaluate(self, case):
        passed = all(c.input_parameters.get("order_id") != "" for c in case.tools_called)
        return (MetricResult("guard", float(passed), passed),)

started = time.perf_counter()
report = run_audit(cases=tuple(cases), tools=tuple(tools.values()), evaluator=Guard())
print(json.dumps(report["summary"]["mutants"] / (time.perf_counter() - started)))
"""  # noqa: E501


def guard(step: Step) -> bool:
    return step.args.get("order_id") != ""


def rate(file: Path, workers: int | None) -> float:
    traces = list(read_traces([file], Report()))
    started = time.perf_counter()
    return attack(traces, guard, workers=workers).planted / (time.perf_counter() - started)


def cost(file: Path) -> tuple[float, float]:
    """The seconds and the megabytes that the command takes."""
    command = [sys.executable, "-m", "tracekit", "attack", file, "--guards", f"{__file__}:guard"]
    started = time.perf_counter()
    process = subprocess.Popen([*command, "--min-score", "0"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"tracekit attack failed on {file}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def write(file: Path, sessions: int, copies: int) -> Path:
    with file.open("w") as out:
        for copy in range(copies):
            with gzip.open(DATA / "retail.clean.jsonl.gz") as lines:
                for session in map(json.loads, islice(lines, sessions)):
                    print(json.dumps({**session, "id": f"{session['id']}-{copy}"}), file=out)
    return file


def main() -> None:
    sessions = int(sys.argv[1]) if sys.argv[1:] else 188
    with tempfile.TemporaryDirectory() as folder:
        one, ten = (write(Path(folder, f"{n}.jsonl"), sessions, n) for n in (1, 10))
        (time_one, memory_one), (time_ten, memory_ten) = cost(one), cost(ten)
        theirs = run(python_with("mendmark", "mendmark-evals==0.7.1"), MENDMARK, one)
        ours, alone = rate(one, None), rate(one, 1)
    print(
        f"attack: {ours:,.0f} mutants a second ({alone:,.0f} on one core), mendmark {theirs:,.0f}: "
        f"{ours / theirs:.1f} times (target 3)"
    )
    print(
        f"attack on ten times the sessions: {time_ten / time_one:.1f} times the time (target 11), "
        f"{memory_ten / memory_one:.2f} times the memory (target 2), {memory_ten:.0f} MB"
    )


if __name__ == "__main__":
    main()
