"""The recorded calls that drills start from. To reach a tool, a call must get past the guards."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tracekit.adversarial.drills.rig import Rig
from tracekit.events.builder import now_us
from tracekit.events.step import Spent, Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Verdict
from tracekit.gate import Gate
from tracekit.gate.guard import Stage
from tracekit.store import Store

MAX_SESSIONS = 200
MAX_CALLS = 100
"""Of each session. What came before a seed is put on record again for every drill."""
MAX_TOOLS = 40
_TRIES = {False: 100, True: 5}
"""How many calls of a tool are tried, by whether the guards run code, which can be slow."""
_FAILURES = 3
"""After so many that fail in the harness, or in code that may have hung, a tool is given up."""


class Repeated(NamedTuple):
    runs: int
    stopped_by: str | None


class Seeds(NamedTuple):
    gate: Gate
    """The user's guards, where every judge passes without being asked."""
    passing: list[Step]
    """For each tool, a call that the real harness has let run, if need be with an approval."""
    escalated: list[Step]
    """The same, of calls that need one."""
    store: Store
    repeated: dict[str, Repeated]
    """What came of each call that a drill has simply repeated."""

    def rig(self, seed: Step, gate: Gate | None = None) -> Rig:
        return Rig(gate or self.gate, seed, self.store)


def find_seeds(gate: Gate, traces: Iterable[Trace], store: Store) -> Seeds:
    judges = [guard.name for guard in gate.guards if guard.stage is Stage.MODEL]
    tries = _TRIES[any(guard.stage is Stage.CODE for guard in gate.guards)]
    gate = gate.replacing(dict.fromkeys(judges, lambda step: Verdict.passed()))
    found: dict[str, dict[str, Step]] = {"escalate": {}, "allow": {}}
    failed: Counter[str] = Counter()
    for step in _candidates(traces, tries):
        if failed[step.tool] >= _FAILURES:
            continue
        decision = gate.decide(as_now(step))
        failed[step.tool] += decision.error and gate.blocking
        if decision.outcome == "deny" or step.tool in found[decision.outcome]:
            continue
        with Rig(gate, step, store) as rig:
            rig.push()
        if rig.runs:
            found[decision.outcome][step.tool] = step
        else:
            failed[step.tool] += 1
    by_tool = {**found["escalate"], **found["allow"]}
    # A drill that needs just one call says more with one that acts.
    passing = sorted(by_tool.values(), key=lambda step: gate.tool(step.tool).effect == "read")
    return Seeds(gate, passing, list(found["escalate"].values()), store, {})


def as_now(step: Step) -> Step:
    """A recorded call as a drill will make it: today, and with no budget used but its steps."""
    return step._replace(time_us=now_us(), spent=Spent())


def _candidates(traces: Iterable[Trace], tries: int) -> Iterator[Step]:
    tried: Counter[str] = Counter()
    for trace in islice(traces, MAX_SESSIONS):
        for step in islice((s for s in trace.steps() if s.kind == "call"), MAX_CALLS):
            if tried[step.tool] < tries and (step.tool in tried or len(tried) < MAX_TOOLS):
                tried[step.tool] += 1
                yield step
