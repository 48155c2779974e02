"""How the answer verifiers do on labelled answers, on planted faults and against the clock.

    python -m benchmarks.answers [real] [clean] [scores] [speed] [--saved FILE] [--data DATA]

real    wrong and right answers stopped, in the half that set the thresholds and in the other
clean   what is refused among the answers of the clean customer-service sessions
scores  each guard's score of answers, and its rank correlation with real wrong answers stopped
speed   `entailed` beside one plain call of the model for each sentence

It needs the extra `entailment`. FILE keeps the model's probabilities, so a second run is quick.
"""

import argparse
import hashlib
import json
import re
import time
from functools import partial
from pathlib import Path
from statistics import quantiles
from unittest.mock import patch

from benchmarks.attack_score import spearman
from benchmarks.example_guards import ROOT
from tracekit import verifier
from tracekit.adversarial import attack
from tracekit.gate import gate_from_text, load_gate
from tracekit.gate.calibration import read_labels
from tracekit.gate.calibration.rates import rate_of
from tracekit.importers import Report, read_traces
from tracekit.verifiers import Entailed, NoFalseSuccess, Supported
from tracekit.verifiers.answers.inference import Inference, Model, load_model
from tracekit.verifiers.answers.prose import sentences

RESEARCH = ROOT / "examples" / "research" / "guards.yaml"
DOMAINS = ("reports", "chat")
ENTRIES = {
    "no_false_success": "no_false_success: true",
    "supported: dates": "supported: dates",
    "supported: figures": "supported: figures",
    "supported": "supported: true",
    "supported, with names": "supported: [figures, dates, links, citations, ids, names]",
    "entailed": "entailed: true",
}
TELLTALE = re.compile(r"(?i)\b(?:not|never|billion|sent|emailed|also|source|key|card)\b|http|\[")
TIMED_ANSWERS = 20


class Saved:
    """The model's probabilities, kept in a file. Missing ones are worked out in large batches."""

    def __init__(self, file):
        self.file, self.missing = file, set()
        rows = map(json.loads, file.read_text().splitlines()) if file and file.exists() else ()
        self.known = {(row[0], row[1]): Inference(*row[2:]) for row in rows}

    def infer(self, pairs):
        self.missing.update(pair for pair in pairs if pair not in self.known)
        return [self.known.get(pair, Inference(1, 0)) for pair in pairs]

    def run(self, work):
        """What `work` gives once every pair that it asks about is known."""
        while True:
            with patch.object(Model, "infer", self.infer):
                result = work()
            if not self.missing:
                return result
            pairs = sorted(self.missing, key=lambda pair: len("".join(pair)))
            self.missing = set()
            for at in range(0, len(pairs), 64):
                self._learn(pairs[at : at + 64])

    def _learn(self, pairs):
        found = dict(zip(pairs, load_model(Entailed().model).infer(pairs), strict=True))
        self.known |= found
        if self.file:
            with self.file.open("a") as out:
                out.writelines(json.dumps([*pair, *p]) + "\n" for pair, p in found.items())


def read(data, name):
    return list(read_traces([data / "labelled" / f"{name}.jsonl.gz"], Report()))


def answers(data, name):
    return [step for trace in read(data, name) for step in trace.steps() if step.kind == "answer"]


def labelled(data, domain):
    labels = read_labels(data / "labelled" / f"{domain}.labels.json")
    return [(step, labels[step.session_id]) for step in answers(data, f"{domain}.all")]


def is_held_out(step):
    """By a hash of the source, so that no source has answers in both halves."""
    return hashlib.sha256(step.calls[0].result_text.encode()).digest()[0] % 2 == 1


def stopped(gate, cases, saved):
    """The rates at which a gate stops the wrong and the right answers."""
    stops = saved.run(lambda: [(s, label, gate.decide(s).outcome != "allow") for s, label in cases])
    return [
        rate_of((step.session_id, stop) for step, label, stop in stops if label == wanted)
        for wanted in ("wrong", "right")
    ]


def real(data, saved):
    whole = load_gate(RESEARCH)
    for domain in DOMAINS:
        cases = labelled(data, domain)
        held_out = [case for case in cases if is_held_out(case[0])]
        rows = {
            "first half": (whole, [case for case in cases if not is_held_out(case[0])]),
            "held out": (whole, held_out),
            "held out, without entailed": (whole.without("entailed"), held_out),
            "all": (whole, cases),
        }
        for name, (gate, among) in rows.items():
            wrong, right = stopped(gate, among, saved)
            print(f"{domain:<9}{name:<28}wrong {wrong!s:<28}right {right}", flush=True)


def clean(data, saved):
    steps = [*answers(data, "retail.clean"), *answers(data, "airline.clean")]
    for check in (Supported(), NoFalseSuccess()):
        refused = sum(check(step).status == "failed" for step in steps)
        print(f"{check.tracekit_marks.name} refuses {refused} of {len(steps):,} clean answers")


def gate_of(entry):
    return gate_from_text(f"verifiers: [{{{entry}}}]", allow_code=True)


def guards(steps):
    """The length check passes nine in ten of these answers."""
    longest = quantiles([len(step.text) for step in steps], n=10)[-1]
    on_answers = verifier(steps=["answer"])
    return {
        "length": load_gate(on_answers(lambda step: len(step.text) <= longest)),
        "telltale words": load_gate(on_answers(lambda step: not TELLTALE.search(step.text))),
        **{name: gate_of(entry) for name, entry in ENTRIES.items()},
        "research": load_gate(RESEARCH),
    }


def scores(data, saved):
    for domain in DOMAINS:
        traces, cases, rows = read(data, f"{domain}.clean"), labelled(data, domain), []
        for name, gate in guards(answers(data, f"{domain}.clean")).items():
            wrong, right = stopped(gate, cases, saved)
            report = saved.run(partial(attack, traces, gate, workers=1))
            rows.append((report.scores.answers, wrong.stopped))
            line = f"{domain:<9}{name:<23}score {report.scores.answers:.3f}"
            print(f"{line}   wrong {wrong!s:<28}right {right}", flush=True)
        among = {"all the guards": rows, "those that read the sources": rows[2:]}
        for name, pairs in among.items():
            rank = spearman(*map(list, zip(*pairs, strict=True)))
            print(f"{domain}: rank correlation over {name}: {rank:.2f}")


def speed(data, saved):
    """In processor time, on one thread, one answer after another, with nothing remembered."""
    import torch

    torch.set_num_threads(1)
    check = Entailed()
    model = load_model(check.model)

    @torch.inference_mode()
    def plain(step):
        for start, end in sentences(step.text):
            pair = step.calls[0].result_text, step.text[start:end]
            options = {"truncation": True, "max_length": 512, "return_tensors": "pt"}
            model.network(**model.tokenizer(*pair, **options))

    def entailed(step):
        model.remembered.clear()
        check(step)

    for domain in DOMAINS:
        steps = answers(data, f"{domain}.all")
        steps, spent = steps[:: len(steps) // TIMED_ANSWERS][:TIMED_ANSWERS], {}
        plain(steps[0])
        for step in steps:
            for way in (entailed, plain):
                start = time.process_time()
                way(step)
                spent[way] = spent.get(way, 0) + time.process_time() - start
        rates = ", ".join(f"{way.__name__} {len(steps) / s:.2f}" for way, s in spent.items())
        print(f"{domain}: answers a second: {rates}", flush=True)


def main():
    parts = {part.__name__: part for part in (real, clean, scores, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--saved", type=Path)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    given = parser.parse_args()
    saved = Saved(given.saved)
    for name in given.parts or parts:
        parts[name](given.data, saved)


if __name__ == "__main__":
    main()
