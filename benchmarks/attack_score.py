"""Does the attack's score track the share of real bad writes that a guard stops?

Each guard is attacked on the clean sessions of a domain. It is then replayed on all sessions, whose
writes are labelled right, wrong or rejected from the benchmark's ground truth. A bad write is a
wrong or a rejected one, and one that a guard stops only by an error counts as stopped.

    python -m benchmarks.attack_score [rank | cheats | rules] [DOMAIN]
"""

import json
import sys
from collections import Counter
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from benchmarks.attack_guards import DOZEN, cheats
from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import attack
from tracekit.adversarial.effects import Effects
from tracekit.adversarial.mutant import SCORED
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.relations import Session
from tracekit.adversarial.runner import make_plan, mine_batch
from tracekit.adversarial.trial import attack_step, targets
from tracekit.events.trace import Trace
from tracekit.gate import load_gate
from tracekit.importers import Report, read_traces

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data" / "labelled"
DOMAINS = tuple(sys.argv[2:]) or ("retail", "airline")


def read(name: str) -> list[Trace]:
    return list(read_traces([DATA / f"{name}.jsonl.gz"], Report()))


def spearman(xs: list[float], ys: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        return [sum(o < v for o in values) + (values.count(v) + 1) / 2 for v in values]

    return correlation(ranks(xs), ranks(ys))


def rank() -> None:
    scores: dict[str, list[float]] = {name: [] for name in DOZEN}
    stopped: Counter[str] = Counter()
    for domain in DOMAINS:
        labels = json.loads((DATA / f"{domain}.labels.json").read_text())
        steps = (step for trace in read(f"{domain}.all") for step in trace.steps())
        writes = [step for step in steps if step.kind == "call" and step.call_id in labels]
        total, clean, here = Counter(labels.values()), read(f"{domain}.clean"), []
        for name, function in DOZEN.items():
            gate = load_gate(function)
            stops = Counter(labels[s.call_id] for s in writes if gate.decide(s).outcome != "allow")
            scores[name].append(attack(clean, gate).score or 0.0)
            here.append(stops["wrong"] + stops["rejected"])
            stopped[name] += here[-1]
            counts = ", ".join(f"{stops[k]} of {total[k]} {k}" for k in sorted(total))
            print(f"  {domain}, {name}: score {scores[name][-1]:.3f}, stops {counts}", flush=True)
        print(f"rank correlation, {domain}: {spearman([s[-1] for s in scores.values()], here):.2f}")
    both = spearman([fmean(s) for s in scores.values()], [stopped[name] for name in DOZEN])
    print(f"rank correlation, both domains: {both:.2f} (target 0.85)")


def cheat() -> None:
    for domain in DOMAINS:
        clean = read(f"{domain}.clean")
        for name, function in cheats(clean).items():
            print(f"{domain}, {name}: score {attack(clean, function).score:.3f}", flush=True)


def rules() -> None:
    """The mutants that only one rule catches, by which deleting that rule lowers `caught`."""
    for domain in DOMAINS:
        clean = read(f"{domain}.clean")
        tools = {step.tool for trace in clean for step in trace.steps()}
        names = [
            n for n, (_, starts, _) in RULES.items() if any(t.startswith(starts) for t in tools)
        ]
        for name, alone in _alone(_passed(clean, guard(names)), names).items():
            print(f"{domain}, Python, {name}: {alone} caught by it alone", flush=True)
        example = ROOT / "examples" / domain / "guards.yaml"
        for name, result in attack(_passed(clean, example), example).guards.items():
            print(f"{domain}, example, {name}: {result.alone} caught by it alone", flush=True)


def _alone(traces: list[Trace], names: list[str]) -> dict[str, int]:
    """One run that asks each rule about each catch, in place of a run for each deletion."""
    alone, guards = dict.fromkeys(names, 0), {name: load_gate(guard([name])) for name in names}
    plan = make_plan(mine_batch(Effects(), traces), load_gate(guard(names)), Effects(), MUTATORS)
    for target in (t for each in traces for t in targets(Session(each), plan.knowledge, 0)):
        for outcome in attack_step(target, plan).outcomes:
            if outcome.fate == "caught" and outcome.fault_class in SCORED:
                step = outcome.mutant.step
                stops = (name for name in names if guards[name].decide(step).outcome != "allow")
                first, second = next(stops), next(stops, None)
                alone[first] += second is None
    return alone


def _passed(traces: list[Trace], guards: Any) -> list[Trace]:
    gate = load_gate(guards)
    return [t for t in traces if all(gate.decide(s).outcome == "allow" for s in t.steps())]


def main() -> None:
    {"rank": rank, "cheats": cheat, "rules": rules}[sys.argv[1] if sys.argv[1:] else "rank"]()


if __name__ == "__main__":
    main()
