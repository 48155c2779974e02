"""The processor time of one decision that parses text, beside one on a rule in CEL.

    python -m benchmarks.parser_speed [DATA]

The commands are those of `labelled/coding.clean.jsonl.gz` in DATA, which defaults to
../shared/data. Each text is new to the parser's cache. A text's time is its best of three rounds.
"""

import statistics
import sys
import time
from pathlib import Path

from benchmarks.coding_guards import GUARDS, ROOT, calls_in, sessions
from tracekit import Step
from tracekit.gate import gate_from_text, load_gate

ROUNDS = 3
IN_CEL = r"""require: 'args.command != "" && !args.command.matches("\\bgit\\s+push\\b")'"""
MADE_UP = {
    "sql: {args: command, allow: select}": "SELECT id, total FROM orders WHERE customer_id = {}",
    "url: {args: command, hosts: docs.acme.com}": "https://docs.acme.com/guide/{}?tab=api",
    "address: {args: command, domains: acme.com}": "user{}@acme.com",
}


def times_us(gate, texts):
    steps = [Step(tool="Bash", args={"command": text}) for text in texts]
    best = [float("inf")] * len(steps)
    for _ in range(ROUNDS):
        for at, step in enumerate(steps):
            start = time.thread_time_ns()
            gate.decide(step)
            best[at] = min(best[at], (time.thread_time_ns() - start) / 1000)
    return best


def with_one(verifier):
    return gate_from_text(f"verifiers:\n  - {verifier}\n")


def main(data=ROOT.parent / "shared" / "data"):
    commands = list(dict.fromkeys(step.args["command"] for step in calls_in(sessions(data)[0])))
    cases = {
        "a comparison and a pattern in CEL": (with_one(IN_CEL), commands),
        "shell, with `deny`": (with_one("shell: {args: command, deny: git push}"), commands),
        "shell, with `harms`": (with_one("shell: {args: command, harms: publishes}"), commands),
        "all the coding guards": (load_gate(GUARDS), commands),
    }
    for verifier, form in MADE_UP.items():
        cases[verifier.partition(":")[0]] = with_one(verifier), map(form.format, range(600))
    print(f"{'µs a decision':<36}{'median':>8}{'90th percentile':>18}")
    for name, (gate, texts) in cases.items():
        times = times_us(gate, texts)
        middle, slow = statistics.median(times), statistics.quantiles(times, n=10)[-1]
        print(f"{name:<36}{middle:>8.0f}{slow:>18.0f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
