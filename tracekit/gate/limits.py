"""Budgets, as guards. They stop calls alone, so that an agent can always give its last answer."""

from collections.abc import Callable, Iterator

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.settings import Limits
from tracekit.verifiers.earlier import among, steps_taken
from tracekit.verifiers.function import Check

_PASSED = Verdict.passed()
_BUDGETS: dict[str, tuple[Callable[[Step], float], str]] = {
    "steps": (steps_taken, "The session has no steps left: its limit is {limit:,}."),
    "tokens": (
        lambda s: s.spent.tokens,
        "The session has used {used:,} tokens, and its limit is {limit:,}.",
    ),
    "cost_usd": (
        lambda s: s.spent.cost_usd,
        "The session has spent ${used:g}, and its limit is ${limit:g}.",
    ),
    "timeout_s": (
        lambda s: s.spent.elapsed_s,
        "The session has run for {used:.1f} s, and its limit is {limit:g} s.",
    ),
    "repeats": (
        lambda s: s.history.count(s.tool, s.args),
        "{tool} has no calls left with these same arguments: its limit is {limit:,}.",
    ),
}
_CALLS = "{tool} has no calls left: its limit is {limit:,}."


def limit_guards(limits: Limits) -> Iterator[Guard]:
    """A guard named `limits.KEY` for each limit that is set."""
    for key, (used, reason) in _BUDGETS.items():
        if (limit := getattr(limits, key)) is not None:
            yield Guard(f"limits.{key}", _budget(used, limit, reason), Stage.LIMIT)
    if limits.calls:
        yield Guard("limits.calls", _calls(limits.calls), Stage.LIMIT, tuple(limits.calls))


def _budget(measure: Callable[[Step], float], limit: float, reason: str) -> Check:
    return lambda step: _within(measure(step), limit, reason, step)


def _calls(limits: dict[str, int]) -> Check:
    def check(step: Step) -> Verdict:
        limit = min(n for pattern, n in limits.items() if among(step.tool, [pattern]))
        used = step.history.count(step.tool) + step.spent.related_calls.get(step.tool, 0)
        return _within(used, limit, _CALLS, step)

    return check


def _within(used: float, limit: float, reason: str, step: Step) -> Verdict:
    if 0 <= used < limit:  # false of NaN, and of a sum that a negative entry has spoilt
        return _PASSED
    text = reason.format(used=used, limit=limit, tool=step.tool)
    return Verdict("failed", text, values={"used": used, "limit": limit})
