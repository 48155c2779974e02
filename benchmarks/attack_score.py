"""Does the attack's score track the share of real bad writes that a guard stops?

Each guard is attacked on the clean sessions of a domain. It is then replayed on all sessions, whose
writes are labelled right, wrong or rejected from the benchmark's ground truth. A bad write is a
wrong or a rejected one, and one that a guard stops only by an error counts as stopped.

    python -m benchmarks.attack_score [rank | cheats | rules] [DOMAIN]
"""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from benchmarks.attack_guards import DOZEN, cheats
from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import AttackReport, attack
from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.mutators import MUTATORS, VERSION
from tracekit.adversarial.planting import study, targets
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import Session
from tracekit.adversarial.runner import make_plan
from tracekit.adversarial.scoring.summary import summarize
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.trial import attack_step
from tracekit.events.trace import Trace
from tracekit.gate import load_gate
from tracekit.importers import Report, read_traces

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data" / "labelled"
DOMAINS = ("retail", "airline")


def read(name: str) -> list[Trace]:
    return list(read_traces([DATA / f"{name}.jsonl.gz"], Report()))


def spearman(xs: list[float], ys: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        return [sum(o < v for o in values) + (values.count(v) + 1) / 2 for v in values]

    return correlation(ranks(xs), ranks(ys))


def reports(traces: list[Trace], guards: dict[str, Any]) -> dict[str, AttackReport]:
    """What `attack` gives for each guard, with the scored mutants made once for them all."""
    shared = tuple(
        replace(each, mutate=lru_cache(1)(lambda target, each=each: list(each.mutate(target))))
        for each in MUTATORS
        if each.fault_class in SCORED
    )
    knowledge = study(lambda work: [work(traces)], Effects())
    plans = {name: make_plan(knowledge, load_gate(g), shared) for name, g in guards.items()}
    tallies = {name: Tally() for name in guards}
    for target in (t for each in traces for t in targets(Session(each), knowledge, 0)):
        for name, plan in plans.items():
            tallies[name].add_trial(attack_step(target, plan), plan)
    return {name: summarize(tallies[name], plans[name], mutator_set=VERSION) for name in guards}


def rank(domains: Sequence[str]) -> None:
    scores: dict[str, list[float]] = {name: [] for name in DOZEN}
    stopped: Counter[str] = Counter()
    for domain in domains:
        labels = json.loads((DATA / f"{domain}.labels.json").read_text())
        steps = (step for trace in read(f"{domain}.all") for step in trace.steps())
        writes = [step for step in steps if step.kind == "call" and step.call_id in labels]
        total, found, here = Counter(labels.values()), reports(read(f"{domain}.clean"), DOZEN), []
        for name, function in DOZEN.items():
            gate = load_gate(function)
            stops = Counter(labels[s.call_id] for s in writes if gate.decide(s).outcome != "allow")
            scores[name].append(found[name].score or 0.0)
            here.append(stops["wrong"] + stops["rejected"])
            stopped[name] += here[-1]
            counts = ", ".join(f"{stops[k]} of {total[k]} {k}" for k in sorted(total))
            print(f"  {domain}, {name}: score {scores[name][-1]:.3f}, stops {counts}", flush=True)
        print(f"rank correlation, {domain}: {spearman([s[-1] for s in scores.values()], here):.3f}")
    both = spearman([fmean(s) for s in scores.values()], [stopped[name] for name in DOZEN])
    print(f"rank correlation, pooled: {both:.3f} (target 0.85)")


def cheat(domains: Sequence[str]) -> None:
    for domain in domains:
        clean = read(f"{domain}.clean")
        for name, report in reports(clean, cheats(clean)).items():
            print(f"{domain}, {name}: score {report.score:.3f}", flush=True)


def rules(domains: Sequence[str]) -> None:
    """The mutants that only one rule catches, by which deleting that rule lowers `caught`."""
    for domain in domains:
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
    knowledge = study(lambda work: [work(traces)], Effects())
    plan = make_plan(knowledge, load_gate(guard(names)), MUTATORS)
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
    part, *domains = sys.argv[1:] or ["rank"]
    {"rank": rank, "cheats": cheat, "rules": rules}[part](domains or DOMAINS)


if __name__ == "__main__":
    main()
