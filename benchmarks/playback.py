"""A plain loop over recorded retail sessions: how true is its replay, and how fast its attack?

python -m benchmarks.playback retail.clean.jsonl.gz
"""

import os
import sys
import time

from benchmarks.policy_rules import RULES, guard
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.replay import replay
from tracekit.importers import Report, read_traces

AGENT = "benchmarks.retail_agent:run"


def main(path: str) -> None:
    traces = list(read_traces([path], Report()))
    gated = attack(traces, guard(RULES))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    started = time.perf_counter()
    replayed = replay(traces, Agent(AGENT))
    took_s, count = time.perf_counter() - started, len(replayed.sessions)
    print(f"replay: {replayed.departures} of {count} sessions depart, in {took_s:.0f} s")
    for run in replayed.sessions:
        if run.departure:
            print(f"  {run.departure.event_id}: {run.departure.what}")

    started = time.perf_counter()
    running = attack(traces, Agent(AGENT))
    took_s, tried = time.perf_counter() - started, running.playback.tried
    print(f"attack: {tried} mutants in {took_s:.0f} s on one core, {tried / took_s:.1f} a second")
    for name, report in (("in the loop", running), ("as a guard", gated)):
        classes = {
            key: round(each.score, 2) for key, each in report.classes.items() if each.mutants
        }
        print(f"the policy {name}: {report.score:.3f} {classes}, {report.undecided} undecided")


if __name__ == "__main__":
    main(sys.argv[1])
