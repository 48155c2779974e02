"""How many real bad writes suggested rules stop, and how many right ones, on unseen sessions.

    python -m benchmarks.suggested_rules [DATA] [SEED] [DOMAIN...]

A domain's sessions are dealt into five folds. For each fold, `suggest` writes a guards file from
the clean sessions of the other four, and the gate of that file decides on the fold's labelled
writes. A write that only a guard's error denies counts as stopped if it was right, and as missed
if it was bad. DATA is as for `benchmarks.example_guards`.

`office` has several models' runs of each task, so it is cut into two halves by task. Each half is
decided by the rules mined from the clean sessions of the other.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

from benchmarks.example_guards import DOMAINS, ROOT, ROWS, stopped
from tracekit.adversarial.suggest import suggest
from tracekit.gate import load_gate
from tracekit.gate.calibration import read_labels
from tracekit.gate.calibration.score import LabelledStep
from tracekit.importers import Report, read_traces

FOLDS = 5


def dealt(traces, domain, seed):
    """The sessions in folds."""
    if domain != "office":
        Random(seed).shuffle(traces)
        return [traces[fold::FOLDS] for fold in range(FOLDS)]
    by_task = defaultdict(list)
    for trace in traces:
        *_, last = trace.steps()
        by_task[next(m["content"] for m in last.messages if m["role"] == "user")].append(trace)
    tasks = list(by_task.values())
    Random(seed).shuffle(tasks)
    return [[trace for task in tasks[half::2] for trace in task] for half in range(2)]


def cases(data, domain, seed=0):
    """Each labelled write of a domain, as decided by rules mined without its session."""
    folder = data / "labelled"
    labels = read_labels(folder / f"{domain}.labels.json")
    clean = {t.session_id for t in read_traces([folder / f"{domain}.clean.jsonl.gz"], Report())}
    folds = dealt(list(read_traces([folder / f"{domain}.all.jsonl.gz"], Report())), domain, seed)
    for fold in folds:
        others = (trace for other in folds if other is not fold for trace in other)
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "guards.yaml")
            suggest((trace for trace in others if trace.session_id in clean), out)
            gate = load_gate(out)
        calls = (step for trace in fold for step in trace.steps() if step.kind == "call")
        yield from (
            LabelledStep(c, labels[c.call_id], gate.decide(c)) for c in calls if c.call_id in labels
        )


def main(data=ROOT.parent / "shared" / "data", seed=0, *domains):
    print(f"{'':<10}" + "".join(f"{row:>22}" for row in ROWS) + f"{'errors':>8}")
    for domain in domains or (*DOMAINS, "office"):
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
