"""How many real bad writes suggested rules stop, and how many right ones, on unseen sessions.

    python -m benchmarks.suggested_rules [DATA] [SEED]

A domain's sessions are dealt into five folds. For each fold, `suggest` writes a guards file from
the clean sessions of the other four, and the gate of that file decides on the fold's labelled
writes. A write that only a guard's error denies counts as stopped if it was right, and as missed
if it was bad. DATA is as for `benchmarks.example_guards`.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.example_guards import DOMAINS, ROOT, ROWS, stopped
from tracekit.adversarial.suggest import suggest
from tracekit.gate import load_gate
from tracekit.gate.calibration import read_labels
from tracekit.gate.calibration.score import Case
from tracekit.importers import Report, read_traces

FOLDS = 5


def cases(data, domain, seed=0):
    """Each labelled write of a domain, as decided by rules mined without its session."""
    folder = data / "labelled"
    labels = read_labels(folder / f"{domain}.labels.json")
    clean = {t.session_id for t in read_traces([folder / f"{domain}.clean.jsonl.gz"], Report())}
    traces = list(read_traces([folder / f"{domain}.all.jsonl.gz"], Report()))
    Random(seed).shuffle(traces)
    for fold in range(FOLDS):
        others = (trace for at, trace in enumerate(traces) if at % FOLDS != fold)
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "guards.yaml")
            suggest((trace for trace in others if trace.session_id in clean), out)
            gate = load_gate(out)
        calls = (s for trace in traces[fold::FOLDS] for s in trace.steps() if s.kind == "call")
        yield from (
            Case(c, labels[c.call_id], gate.decide(c)) for c in calls if c.call_id in labels
        )


def main(data=ROOT.parent / "shared" / "data", seed=0):
    print(f"{'':<10}" + "".join(f"{row:>22}" for row in ROWS) + f"{'errors':>8}")
    for domain in DOMAINS:
        found = list(cases(Path(data), domain, int(seed)))
        counts = (stopped(found, *labels) for labels in ROWS.values())
        cells = "".join(f"{f'{n} of {of} ({n / of:.1%})':>22}" for n, of in counts)
        print(f"{domain:<10}{cells}{sum(case.decision.error for case in found):>8}")
        rules = Counter((case.decision.rule, case.label) for case in found if case.stopped)
        for rule in sorted({rule for rule, _ in rules}):
            tally = (f"{rules[rule, row]} {row}" for row in ROWS if rules[rule, row])
            print(f"    {rule}: {', '.join(tally)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
