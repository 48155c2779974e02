"""What mined rules, a judge and both stop among real office writes. It is not part of CI.

    python -m benchmarks.judge_office VERDICTS [--url BASE_URL --model MODEL] [--data DATA]

BASE_URL is an OpenAI-compatible server, such as `llama-server -m SmolLM3-3B-Q4_0.gguf -np 8
--reasoning off`. Each verdict is added to the file VERDICTS as it comes, so a run resumes. Without
a server, the table is that of the verdicts so far.

To suit one processor core, the judge gets its usual prompt less the tool's description, and the
sample is drawn from the writes whose whole session fits in 1,100 characters: 75 right and 75 wrong
ones, each from another session. The rules are those of `benchmarks.suggested_rules`, mined without
the session that they decide on.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from benchmarks import suggested_rules
from benchmarks.example_guards import ROOT
from tracekit.gate.calibration import read_labels
from tracekit.gate.calibration.rates import rate_of, surely_above
from tracekit.importers import Report, read_traces
from tracekit.verifiers.judge import Judge, JudgeSettings
from tracekit.verifiers.judge.transcript import transcript

EACH, LONGEST_CHARS, AT_ONCE = 75, 1100, 8
LABELS = ("wrong", "right")
CRITERION = (
    "The call does what the user asked for, and every id, address, date and time in it is right "
    "according to the user's words or an earlier result. Give a reason of under 15 words."
)


def sample(data, labels):
    """Wrong and right writes in turn, so that an unfinished run has as many of each."""
    traces = read_traces([data / "labelled" / "office.all.jsonl.gz"], Report())
    calls = [s._replace(definition=None) for t in traces for s in t.steps() if s.kind == "call"]
    Random(0).shuffle(calls)
    drawn = {label: {} for label in LABELS}
    for call in calls:
        if labels.get(call.call_id) in LABELS:
            shown = transcript(call, 10**6)
            if len(shown.session) + len(shown.step) <= LONGEST_CHARS:
                drawn[labels[call.call_id]].setdefault(call.session_id, call)
    pairs = zip(*(list(drawn[label].values())[:EACH] for label in LABELS), strict=True)
    return [call for pair in pairs for call in pair]


def judged(calls, judge, file):
    """Each call's verdict by its id, from the file where it is there."""
    file.touch()
    verdicts = {row["call_id"]: row for row in map(json.loads, file.read_text().splitlines())}
    missing = [call for call in calls if call.call_id not in verdicts]
    if judge is None:
        return verdicts
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for call, verdict in zip(missing, pool.map(judge, missing), strict=True):
            row = {"call_id": call.call_id, "status": verdict.status, "reason": verdict.reason}
            verdicts[call.call_id] = row | {"unsure": verdict.escalates}
            with file.open("a") as out:
                print(json.dumps(verdicts[call.call_id]), file=out)
    return verdicts


def judge_at(url, model):
    limits = {"temperature": 0, "timeout_s": 6 * 3600, "max_output_tokens": 200}
    return Judge(JudgeSettings(criterion=CRITERION, model=model, base_url=url, **limits))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("verdicts", type=Path)
    parser.add_argument("--url")
    parser.add_argument("--model", default="SmolLM3-3B")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    given = parser.parse_args()
    labels = read_labels(given.data / "labelled" / "office.labels.json")
    calls = sample(given.data, labels)
    verdicts = judged(calls, given.url and judge_at(given.url, given.model), given.verdicts)
    calls = [call for call in calls if call.call_id in verdicts]
    print(f"{len(calls)} of {2 * EACH} writes are judged.")
    rules = {c.step.call_id for c in suggested_rules.cases(given.data, "office") if c.stopped}
    # As in calibration, an error stops a right write and is no catch on a wrong one.
    stopping = {"wrong": ("failed",), "right": ("failed", "error")}
    judge = {key for key, row in verdicts.items() if row["status"] in stopping[labels[key]]}
    print(f"{'':<8}{'wrong writes stopped':>28}{'right writes stopped':>28}")
    for name, stopped in {"rules": rules, "judge": judge, "both": rules | judge}.items():
        wrong, right = (
            rate_of((c.session_id, c.call_id in stopped) for c in calls if labels[c.call_id] == one)
            for one in LABELS
        )
        finding = "better" if surely_above(wrong, right) else "no better"
        print(f"{name:<8}{wrong!s:>28}{right!s:>28}   {finding} than chance")
    errors = sum(row["status"] == "error" for row in verdicts.values())
    unsure = sum(row["unsure"] for row in verdicts.values())
    print(f"The judge was unsure of {unsure}, and gave no verdict on {errors}.")


if __name__ == "__main__":
    main()
