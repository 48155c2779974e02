"""A plain loop over recorded retail sessions: how true is its replay, and how fast its attack?

python -m benchmarks.playback
"""

import os
import time

from benchmarks.attack_score import read
from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.replay import replay

AGENTS = "benchmarks.retail_agent"


def main() -> None:
    traces = read("retail.clean")
    gated = attack(traces, guard(RULES))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    started = time.perf_counter()
    replayed = replay(traces, Agent(f"{AGENTS}:plain"))
    took_s, count = time.perf_counter() - started, len(replayed.sessions)
    print(f"replay: {replayed.departures} of {count} sessions depart, in {took_s:.0f} s")
    for run in replayed.sessions:
        if run.departure:
            print(f"  {run.departure.event_id}: {run.departure.what}")

    started = time.perf_counter()
    running = attack(traces, Agent(f"{AGENTS}:with_policy"))
    took_s, tried = time.perf_counter() - started, running.playback.tried
    print(f"attack: {tried} mutants in {took_s:.0f} s on one core, {tried / took_s:.1f} a second")
    print(f"{len(running.playback.left_out)} sessions have a call that the policy refuses")
    for name, report in (("in the loop", running), ("as a guard", gated)):
        classes = {
            key: round(each.score, 2) for key, each in report.classes.items() if each.mutants
        }
        print(f"the policy {name}: {report.score:.3f} {classes}, {report.undecided} undecided")


if __name__ == "__main__":
    main()
