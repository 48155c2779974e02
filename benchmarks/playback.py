"""A plain loop over the clean retail sessions: how true is its replay, and how fast its attack?

    python -m benchmarks.playback [FUNCTION...]

The functions are those of `retail_agent.py`. Each attack has one core and its default settings.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.attack_score import read
from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import Agent, AttackReport, attack
from tracekit.adversarial.playback.replay import replay

AGENTS = "benchmarks.retail_agent"


def scores(report: AttackReport) -> str:
    classes = {name: round(each.score, 2) for name, each in report.classes.items() if each.mutants}
    return f"{report.score:.3f} {classes}"


def timed_attack(traces: list[Any], function: str) -> None:
    began: dict[str, float] = {}

    def note_start(items: Iterable[Any], stage: str, total: int | None) -> Iterator[Any]:
        began[stage] = time.perf_counter()
        yield from items

    started = time.perf_counter()
    report = attack(traces, Agent(f"{AGENTS}:{function}"), progress=note_start)
    ended, tried = time.perf_counter(), report.playback.tried
    print(
        f"{function}: {tried} mutants in {ended - started:.0f} s, {tried / (ended - started):.1f} "
        f"a second in all and {tried / (ended - began['Running mutants']):.1f} once they run"
    )
    print(f"  score {scores(report)}, {len(report.playback.left_out)} sessions left out")


def main(functions: list[str]) -> None:
    traces = read("retail.clean")
    print(f"the policy as a guard: {scores(attack(traces, guard(RULES)))}")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for function in functions or ("plain", "with_policy", "with_policy_and_no_client"):
        if function == "plain":
            replayed = replay(traces, Agent(f"{AGENTS}:plain"))
            print(f"plain: {replayed.departures} of {len(replayed.sessions)} sessions depart")
        else:
            timed_attack(traces, function)


if __name__ == "__main__":
    main(sys.argv[1:])
