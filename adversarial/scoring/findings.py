"""Signs of verification theater: guards that do less than they seem to."""

from collections import Counter
from collections.abc import Iterator, Mapping

from tracekit.adversarial.extremes import extreme_calls
from tracekit.adversarial.reading.effects import guess_effect
from tracekit.adversarial.report import Finding, GuardResult
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.trial import Plan

_OF_SCHEMAS = ("wrong_type", "missing_field", "extra_field", "bad_enum")


def findings(tally: Tally, plan: Plan, guards: Mapping[str, GuardResult]) -> list[Finding]:
    if plan.only_hole or not tally.fates:
        return []
    return [
        *_of_guards(guards),
        *_of_schemas(tally, plan),
        *_of_effects(plan),
        *extreme_calls(plan),
    ]


def _of_guards(guards: Mapping[str, GuardResult]) -> Iterator[Finding]:
    for name, guard in guards.items():
        if not guard.fired and guard.errors:
            text = (
                f"{name} stopped {guard.errors:,} mutants, each by an error and none by a verdict."
            )
            yield Finding(kind="crashes", subject=name, text=text)
        elif not guard.fired:
            yield Finding(kind="never_fires", subject=name, text=f"{name} stopped no mutant.")
        elif guard.caught and not guard.alone:
            text = f"Each of the {guard.caught:,} catches of {name} was also made by another guard."
            yield Finding(kind="redundant", subject=name, text=text)


def _of_schemas(tally: Tally, plan: Plan) -> Iterator[Finding]:
    """Tools with a schema in the guards that lets most malformed calls through."""
    tried: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    for (_, mutator, tool, fate), count in tally.fates.items():
        if mutator in _OF_SCHEMAS:
            tried[tool] += count
            passed[tool] += count * (fate == "survived")
    for tool in sorted(tried):
        if tool in plan.gate.config.tools and passed[tool] * 2 > tried[tool]:
            text = (
                f"The schema of {tool} accepts nearly anything: "
                f"{passed[tool]:,} of {tried[tool]:,} malformed calls pass."
            )
            yield Finding(kind="loose_schema", subject=tool, text=text)


def _of_effects(plan: Plan) -> Iterator[Finding]:
    """Calling a tool a read takes it out of the score."""
    for tool, effect in sorted(plan.knowledge.effects.declared.items()):
        if effect == "read" and guess_effect(tool) == "irreversible":
            text = f"{tool} is declared a read and was not attacked, though its name suggests more."
            yield Finding(kind="effect", subject=tool, text=text)
