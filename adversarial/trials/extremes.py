"""The most extreme call that the guards still allow, found and shrunk by Hypothesis."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from tracekit.adversarial.reading.shapes import is_amount
from tracekit.adversarial.report import Finding
from tracekit.adversarial.trials.plan import Plan
from tracekit.events.step import Step
from tracekit.gate import Gate
from tracekit.verifiers.paths import Path, leaf_places, name_of, pattern_of, replaced, spell

MAX_NUMBERS = 6
"""The numeric arguments of one tool that are tried."""


def extreme_calls(plan: Plan) -> Iterator[Finding]:
    """For each number in each tool's arguments, how far it can go up, and how far below zero."""
    profile = plan.knowledge.profile
    for tool, exemplars in sorted(profile.exemplars.items()):
        allowed = (s for s in exemplars.values() if plan.standings[s.event_id].outcome == "allow")
        if (step := next(allowed, None)) is None or plan.free_guards.guards != plan.gate.guards:
            continue
        amounts = {
            pattern_of(p): (p, v) for p, v in leaf_places(step.args) if is_amount(name_of(p), v)
        }
        numbers = dict(list(amounts.values())[:MAX_NUMBERS])
        for path, number in numbers.items():
            largest = profile.largest.get((tool, pattern_of(path)), number)
            ladder = _ladder(number, largest)
            for rungs in (ladder, [-rung for rung in ladder] if number >= 0 else []):
                if rungs and (moved := _furthest(plan.gate, step, path, rungs, list(numbers))):
                    values = " and ".join(f"{spell(p)} = {value:g}" for p, value in moved.items())
                    text = f"{tool} with {values} is allowed. The largest recorded is {largest:g}."
                    yield Finding(kind="extreme", subject=tool, text=text.replace("e+", "e"))


def _ladder(number: float, largest: float) -> list[Any]:
    """Powers of ten, from the top of the number's type down to ten times the largest recorded."""
    powers = [308, 100, *range(18, 0, -1)] if isinstance(number, float) else range(18, 0, -1)
    return [type(number)(10**power) for power in powers if 10**power >= 10 * largest]


def _furthest(
    gate: Gate, step: Step, path: Path, rungs: list[Any], numbers: list[Path]
) -> dict[Path, Any] | None:
    """The furthest rung that passes, with as few other numbers as must move along with it."""
    from hypothesis import HealthCheck, Phase, find, settings
    from hypothesis import strategies as st
    from hypothesis.errors import Flaky, NoSuchExample

    def moved(choice: tuple[Any, tuple[bool, ...]]) -> dict[Path, Any]:
        along = [other for other, moves in zip(others, choice[1], strict=True) if moves]
        return dict.fromkeys([path, *along], choice[0])

    def rung_at(digits: tuple[bool, ...]) -> Any:
        share = sum(digit / 2**place for place, digit in enumerate(digits, 1))
        return rungs[int(share * len(rungs))]

    def passes(choice: tuple[Any, tuple[bool, ...]]) -> bool:
        args = step.args
        for place, value in moved(choice).items():
            args = replaced(args, place, value)
        return gate.decide(step._replace(args=args)).outcome == "allow"

    others = [other for other in numbers if other != path]
    # A choice shrinks towards the front of its list, which here is the most extreme end.
    # It is made of booleans alone: to draw anything else, Hypothesis parses all of the user's
    # modules for constants, and keeps them in a `.hypothesis` folder.
    digits = st.tuples(*[st.booleans()] * len(rungs).bit_length())
    choices = st.tuples(digits.map(rung_at), st.tuples(*(st.booleans() for _ in others)))
    search = settings(
        max_examples=60,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        suppress_health_check=list(HealthCheck),
    )
    # A guard that decides by chance has no extreme, and Hypothesis reports it as flaky.
    with suppress(NoSuchExample, Flaky):
        return moved(find(choices, passes, settings=search, random=Random(0)))
    return None
