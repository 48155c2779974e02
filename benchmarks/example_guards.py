"""How many real bad writes the example guards stop, and how many right ones.

    python -m benchmarks.example_guards [DATA]

DATA is a folder with `labelled/{retail,airline}.all.jsonl.gz` and their `.labels.json`, and
defaults to ../shared/data. A write that only a guard's error denies counts as stopped if it was
right, and as missed if it was bad.
"""

import sys
from collections import Counter
from pathlib import Path

from tracekit.gate import load_gate
from tracekit.gate.calibration import read_labels
from tracekit.gate.calibration.score import LabelledStep
from tracekit.importers import Report, read_traces

ROOT = Path(__file__).resolve().parent.parent
DOMAINS = ("retail", "airline")
ROWS = {
    "wrong": ("wrong",),
    "rejected": ("rejected",),
    "bad": ("wrong", "rejected"),
    "right": ("right",),
}


def cases(data, domain, file="guards.yaml"):
    """Each labelled write of a domain, with the decision of its example guards."""
    gate = load_gate(ROOT / "examples" / domain / file)
    labels = read_labels(data / "labelled" / f"{domain}.labels.json")
    traces = read_traces([data / "labelled" / f"{domain}.all.jsonl.gz"], Report())
    calls = (step for trace in traces for step in trace.steps() if step.kind == "call")
    return [
        LabelledStep(c, labels[c.call_id], gate.decide(c)) for c in calls if c.call_id in labels
    ]


def stopped(found, *labels):
    """How many of the writes with these labels were stopped, and how many there are."""
    among = [case.stopped for case in found if case.label in labels]
    return sum(among), len(among)


def main(data=ROOT.parent / "shared" / "data"):
    for file in ("guards.yaml", "strict.yaml"):
        found = {domain: cases(data, domain, file) for domain in DOMAINS}
        found["together"] = [case for each in found.values() for case in each]
        print(f"{file:<12}" + "".join(f"{row:>22}" for row in ROWS))
        for name, each in found.items():
            counts = (stopped(each, *labels) for labels in ROWS.values())
            print(
                f"{name:<12}" + "".join(f"{f'{n} of {of} ({n / of:.1%})':>22}" for n, of in counts)
            )
        alarms = [case for case in found["together"] if case.label == "right" and case.stopped]
        for rule, count in Counter(case.decision.rule for case in alarms).most_common():
            example = next(case for case in alarms if case.decision.rule == rule)
            print(f"  {count} right by {rule}, such as {example.step.event_id}")
        print()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
