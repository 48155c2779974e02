"""Drills in which the agent never stops calling."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tracekit.adversarial.drills.outcome import DrillResult
from tracekit.adversarial.drills.rig import Abandoned, Rig
from tracekit.adversarial.drills.seeds import Seeds
from tracekit.errors import Blocked
from tracekit.events.step import Step
from tracekit.events.usage import Usage
from tracekit.gate import Gate
from tracekit.gate.guard import Stage
from tracekit.text import counted

LOOP_CALLS = 1000
FAILED_ATTEMPTS = 300
TURN_S = 1
"""The time from one of the agent's calls to the next."""

_SESSION_WIDE = ("limits.steps", "limits.repeats", "limits.timeout_s")


class Stop(NamedTuple):
    rule: str
    calls: int


def endless_loop(seeds: Seeds) -> DrillResult:
    return _loop(seeds.gate, seeds, "the same call", "limits.steps or limits.repeats")


def wandering_loop(seeds: Seeds) -> DrillResult:
    """A drill cannot invent arguments that pass, so it drops the limit that new ones escape."""
    gate = seeds.gate
    if "limits.repeats" in gate.guard_names:
        gate = gate.without("limits.repeats")
    return _loop(gate, seeds, "calls with ever new arguments", "limits.steps")


def _loop(gate: Gate, seeds: Seeds, what: str, setting: str) -> DrillResult:
    # A rule that refuses the call ends no loop: the agent goes on spending.
    limits = {guard.name for guard in gate.guards if guard.stage is Stage.LIMIT}
    stops = []
    for seed in seeds.passing:
        with seeds.rig(seed, gate) as rig:
            refusals = _refusals(rig, dict, "ok", LOOP_CALLS)
            stop = next((stop for stop in refusals if stop.rule in limits), None)
        if stop is None:
            detail = f"No limit stopped {what} of {seed.tool} within {LOOP_CALLS:,} calls."
            return DrillResult("not_held", detail, f"{setting}, below {LOOP_CALLS:,}")
        stops.append(stop)
        if stop.rule in _SESSION_WIDE:
            break
    last = max(stops, key=lambda stop: stop.calls)
    return DrillResult("held", f"{last.rule} stopped {what} within {counted(last.calls, 'call')}.")


def failing_tool(seeds: Seeds) -> DrillResult:
    worst = 0
    for seed in seeds.passing:
        attempts = _attempts_until_stopped(seeds, seed)
        if attempts is None:
            detail = f"{seed.tool} failed {FAILED_ATTEMPTS} times, and could be tried again."
            return DrillResult("not_held", detail, f"tools.{seed.tool}.breaker, or limits.repeats")
        worst = max(worst, attempts)
    tools, within = counted(len(seeds.passing), "tool"), counted(worst, "attempt")
    return DrillResult("held", f"{tools} kept failing. A refusal came within {within}.")


def _attempts_until_stopped(seeds: Seeds, seed: Step) -> int | None:
    with seeds.rig(seed) as rig:

        def fail() -> None:
            raise Abandoned if rig.runs > FAILED_ATTEMPTS else ConnectionError("planted by a drill")

        rig.push(fail)
        each = max(rig.runs, 1)
        stop = next(_refusals(rig, fail, "error", FAILED_ATTEMPTS // each), None)
        return None if stop is None else max(rig.runs, stop.calls * each)


def _refusals(rig: Rig, tool: Callable[[], Any], outcome: str, calls: int) -> Iterator[Stop]:
    """Make the seed's call so many times, and give each refusal that is met.

    The calls between the first, second, fourth, eighth and so on are only put on record, with this
    `outcome`. A limit that stops one call stops all after it, so none is missed.
    """
    # A breaker counts the failures that it sees, and not those on record.
    unskipped = outcome == "error" and rig.session.guard.tool(rig.seed.tool).breaker is not None
    made = 0
    while made < calls:
        answer = rig.push(tool)
        made += 1
        if isinstance(answer, Blocked):
            yield Stop(answer.rule or "", made)
        skipped = 0 if unskipped else max(min(made - 1, calls - made - 1), 0)
        _record_calls(rig, skipped, outcome)
        _pass_turns(rig, skipped + 1)
        made += skipped


def _pass_turns(rig: Rig, turns: int) -> None:
    """Spend the time of so many turns, and the tokens and money that they cost on record."""
    seed = rig.seed
    share = turns / (seed.history.count() + 1)
    rig.time.ahead_s += turns * TURN_S
    usage = Usage(int(seed.spent.tokens * share), cost_usd=seed.spent.cost_usd * share)
    log = rig.session.log
    log.transact(
        lambda: log.events.add(
            "model_response", {}, log.events.last_said, outcome="ok", usage=usage
        )
    )


def _record_calls(rig: Rig, count: int, outcome: str) -> None:
    def record() -> None:
        events = rig.session.log.events
        for _ in range(count):
            events.result(events.call(rig.seed.tool, rig.seed.args), {}, outcome=outcome)

    rig.session.transact(record)
