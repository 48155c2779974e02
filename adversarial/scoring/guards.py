"""Whether each guard is tested, hollow or untested, and why no fault reached it."""

from collections.abc import Iterator, Sequence

from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.report import GuardResult, State, Untested
from tracekit.adversarial.scoring.credit import Credit
from tracekit.adversarial.trials.plan import Plan
from tracekit.gate import Gate
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.reach import Reach, reach_of
from tracekit.gate.variants import Reaches
from tracekit.verifiers.earlier import among
from tracekit.verifiers.inputs import ANYTHING

_SHOW_IT = "Give it `examples` of what it stops, or plant its fault with --mutators."
_RECORD = "Attack sessions in which it applies."
_PARTS = {"calls": "the earlier calls", "messages": "the messages", "time": "the time"}


def guard_results(credit: Credit, gate: Gate) -> dict[str, GuardResult]:
    """The gate's guards, and after them whatever else stopped a mutant in a running agent."""
    schemas = {guard.name for guard in gate.guards if guard.stage is Stage.SCHEMA}
    entries = {entry.name: entry for entry in (*(gate.config.policy or ()), *gate.config.verifiers)}
    # `arguments` is the gate's own refusal of what is no JSON object.
    others = {*credit.fired, *credit.errors} - {*gate.guard_names, "arguments"}
    results = {}
    for name in (*gate.guard_names, *sorted(others)):
        catches = {by: n for (guard, by), n in sorted(credit.catches.items()) if guard == name}
        reached = credit.reached[name] + credit.reached_by_malformed[name] * (name in schemas)
        if name in others:
            reached = credit.fired[name] + credit.errors[name]
        only_crashed = name in others and not credit.fired[name]
        entry = entries[name].model_dump(exclude_defaults=True) if name in entries else {}
        written = {k: v for k, v in entry.items() if k not in ("name", "reason", "review_by")}
        results[name] = GuardResult(
            caught=sum(catches.values()),
            alone=credit.alone[name],
            fired=credit.fired[name],
            errors=credit.errors[name],
            reached=reached,
            state=None if only_crashed else _state(credit, name, reached),
            catches=catches,
            digest=f"{digest(repr(written)):016x}" if written else "",
        )
    return results


def _state(credit: Credit, name: str, reached: int) -> State:
    if credit.fired[name]:
        return "tested"
    return "hollow" if reached and not credit.other_stops[name] else "untested"


def untested_guards(
    results: dict[str, GuardResult], credit: Credit, plan: Plan
) -> Iterator[Untested]:
    gate = plan.gate
    for name in gate.guard_names:
        if results[name].state == "untested":
            guards = [guard for guard in gate.guards if guard.name == name]
            not_asked = _why_not_asked(guards, credit, plan)
            why, remedy = not_asked or _why_not_reached(guards[0], credit, gate)
            yield Untested(kind="guard", what=name, why=why, remedy=remedy)
    for rule, reach in Reaches(gate).of_allow_rules:
        if not credit.reached[rule.name]:
            as_guard = [Guard(rule.name, rule, Stage.GRANT, rule.entry.tools)]
            why, remedy = _why_not_asked(as_guard, credit, plan) or (_unchanged(reach), _SHOW_IT)
            yield Untested(kind="rule", what=rule.name, why=why, remedy=remedy)


def _takes_examples(guard: Guard, gate: Gate) -> bool:
    entries = (*(gate.config.policy or ()), *gate.config.verifiers)
    return "call" in guard.steps and any(entry.name == guard.name for entry in entries)


def _why_not_asked(guards: Sequence[Guard], credit: Credit, plan: Plan) -> tuple[str, str] | None:
    """Why none of the steps that were attacked is one that these guards look at, if that is so."""
    if any(guard.covers(*step) for guard in guards for step in credit.recorded):
        return None
    if all(guard.steps == ("answer",) for guard in guards):
        return "No recorded answer could be attacked.", "Record the agent's answers."
    if all(guard.steps == ("memory",) for guard in guards):
        return "No fault is planted in a write to memory.", "Try it with `tracekit check`."
    patterns = [pattern for guard in guards for pattern in guard.tools or ("*",)]
    called = sorted(tool for tool in plan.knowledge.profile.calls if among(tool, patterns))
    if not called:
        return f"No session called {_some(patterns)}.", _RECORD
    if any(plan.knowledge.effects.consequential(tool) for tool in called):
        return f"No successful call of {_some(called)} was attacked.", _RECORD
    why = f"No fault was planted in {_some(called)}, which only reads."
    return why, "If it does more than read, declare its `effect`."


def _why_not_reached(guard: Guard, credit: Credit, gate: Gate) -> tuple[str, str]:
    reach = reach_of(guard)
    show_it = _SHOW_IT if _takes_examples(guard, gate) else "Plant its fault with --mutators."
    if credit.other_stops[guard.name]:
        return "It stops recorded steps, but no planted fault made it stop more.", show_it
    if guard.stage is Stage.MODEL:
        return (
            "No mutant got past the other guards to it.",
            "Attack it in a guards file of its own.",
        )
    if reach.is_about_untrusted_text:
        why = "No fault brought it text from a tool that is marked `untrusted`."
        return why, "Attack sessions that read such a tool before they act."
    if guard.when is not None:
        return "No fault changed what it reads while its `when` held.", _RECORD
    rule = reach.restriction
    if rule is not None and (rule.entry.roles or rule.entry.environments or rule.entry.expires):
        return "No fault reached it in a role, environment and time that it is for.", _RECORD
    return _unchanged(reach), show_it


def _unchanged(reach: Reach) -> str:
    if ANYTHING in reach.checks:
        return "No fault was planted in the steps that it looks at."
    parts = sorted(_PARTS.get(part, part.replace("calls.", "calls of ")) for part in reach.checks)
    return f"No fault changed {_some(parts)}, which it reads."


def _some(names: Sequence[str]) -> str:
    return " or ".join(names[:3]) + f" or {len(names) - 3} more" * (len(names) > 3)
