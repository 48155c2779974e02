"""Does the attack's score track the share of real bad writes that a guard stops?

Each guard is attacked on the clean sessions of a domain. It is then replayed on all sessions, whose
writes are labelled right, wrong or rejected from the benchmark's ground truth. A bad write is a
wrong or a rejected one, and one that a guard stops only by an error counts as stopped.

    python -m benchmarks.attack_score [rank | cheats | rules] [DOMAIN]
"""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from benchmarks import office_rules
from benchmarks.attack_guards import DOZEN, OFFICE_DOZEN, cheats
from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import AttackReport, attack
from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.faults.planting import study, targets
from tracekit.adversarial.harms.stopped import find_stopped
from tracekit.adversarial.mutators import MUTATORS, VERSION
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.runner import make_plan
from tracekit.adversarial.scoring.summary import summarize
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.trial import attack_step
from tracekit.events.trace import Trace
from tracekit.gate import load_gate
from tracekit.importers import Report, read_traces

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data" / "labelled"
DOMAINS = ("retail", "airline", "office")


def read(name: str) -> list[Trace]:
    return list(read_traces([DATA / f"{name}.jsonl.gz"], Report()))


def spearman(xs: list[float], ys: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        return [sum(o < v for o in values) + (values.count(v) + 1) / 2 for v in values]

    return correlation(ranks(xs), ranks(ys))


def reports(traces: list[Trace], guards: dict[str, Any]) -> dict[str, AttackReport]:
    """The calls' part of what `attack` gives for each guard, with mutants made once for all."""
    shared = tuple(
        replace(each, mutate=lru_cache(1)(lambda target, each=each: list(each.mutate(target))))
        for each in MUTATORS
        if each.fault_class in SCORED
    )
    knowledge = study(lambda work: [work(traces)], Effects())
    gates = {name: load_gate(each) for name, each in guards.items()}
    # A guard that stops a recorded address or command gets mutants of its own, made from that.
    plans = {
        name: make_plan(knowledge, gate, shared)
        for name, gate in gates.items()
        if not find_stopped(lambda work: [work(traces)], gate, knowledge.effects)
    }
    tallies = {name: Tally() for name in plans}
    for target in (
        t for each in traces for t in targets(knowledge.read(each), knowledge, 0, shared)
    ):
        for name, plan in plans.items():
            tallies[name].add_trial(attack_step(target, plan), plan)
    found = {name: summarize(tallies[name], plans[name], mutator_set=VERSION) for name in plans}
    return {name: found.get(name) or attack(traces, gates[name]) for name in guards}


def rank(domains: Sequence[str]) -> None:
    measured = {domain: _score_and_stops(domain) for domain in domains}
    if "retail" in measured and "airline" in measured:
        pairs = list(zip(measured["retail"], measured["airline"], strict=True))
        both = spearman([fmean([a[0], b[0]]) for a, b in pairs], [a[1] + b[1] for a, b in pairs])
        print(f"rank correlation, retail and airline pooled: {both:.3f} (target 0.85)")


def _score_and_stops(domain: str) -> list[tuple[float, int]]:
    """For each guard of the dozen, its score and the real bad writes that it stops."""
    dozen = OFFICE_DOZEN if domain == "office" else DOZEN
    labels = json.loads((DATA / f"{domain}.labels.json").read_text())
    steps = (step for trace in read(f"{domain}.all") for step in trace.steps())
    writes = [step for step in steps if step.kind == "call" and step.call_id in labels]
    total, rows = Counter(labels.values()), []
    for name, report in reports(read(f"{domain}.clean"), dozen).items():
        gate = load_gate(dozen[name])
        stops = Counter(labels[s.call_id] for s in writes if gate.decide(s).outcome != "allow")
        rows.append((report.score or 0.0, stops["wrong"] + stops["rejected"]))
        counts = ", ".join(f"{stops[k]} of {total[k]} {k}" for k in sorted(total))
        print(f"  {domain}, {name}: score {rows[-1][0]:.3f}, stops {counts}", flush=True)
    found = spearman([row[0] for row in rows], [row[1] for row in rows])
    print(f"rank correlation, {domain}: {found:.3f}", flush=True)
    return rows


def _policy(domain: str, traces: list[Trace]) -> tuple[list[str], Callable[[list[str]], Any]]:
    """The names of a domain's Python rules, and what makes one guard of some of them."""
    if domain == "office":
        return list(office_rules.RULES), office_rules.guard
    tools = {step.tool for trace in traces for step in trace.steps()}
    used = (n for n, (_, starts, _) in RULES.items() if any(t.startswith(starts) for t in tools))
    return list(used), guard


def cheat(domains: Sequence[str]) -> None:
    for domain in domains:
        clean = read(f"{domain}.clean")
        names, guard_of = _policy(domain, clean)
        for name, report in reports(clean, cheats(clean, guard_of(names))).items():
            print(f"{domain}, {name}: score {report.score:.3f}", flush=True)


def rules(domains: Sequence[str]) -> None:
    """The mutants that only one rule catches, by which deleting that rule lowers `caught`."""
    for domain in domains:
        clean = read(f"{domain}.clean")
        names, guard_of = _policy(domain, clean)
        alone = _alone(_passed(clean, guard_of(names)), names, guard_of)
        for name, count in alone.items():
            print(f"{domain}, Python, {name}: {count} caught by it alone", flush=True)
        if (example := ROOT / "examples" / domain / "guards.yaml").exists():
            for name, result in attack(_passed(clean, example), example).guards.items():
                print(f"{domain}, example, {name}: {result.alone} caught by it alone", flush=True)


def _alone(
    traces: list[Trace], names: list[str], guard_of: Callable[[list[str]], Any]
) -> dict[str, int]:
    """One run that asks each rule about each catch, in place of a run for each deletion."""
    alone, guards = dict.fromkeys(names, 0), {name: load_gate(guard_of([name])) for name in names}
    knowledge = study(lambda work: [work(traces)], Effects())
    scored = tuple(each for each in MUTATORS if each.fault_class in SCORED)
    plan = make_plan(knowledge, load_gate(guard_of(names)), scored)
    for target in (t for each in traces for t in targets(knowledge.read(each), knowledge, 0)):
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
