"""Signs of verification theater: guards that do less than they seem to."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from tracekit.adversarial.reading.effects import guess_effect
from tracekit.adversarial.report import Finding, GuardResult
from tracekit.adversarial.scoring.credit import Credit
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.extremes import extreme_calls
from tracekit.adversarial.trials.plan import Plan
from tracekit.errors import GuardsError
from tracekit.gate import Gate
from tracekit.gate.policy import Rule
from tracekit.text import counted, one_line
from tracekit.verifiers.function import FunctionCheck
from tracekit.verifiers.plain import plain_parameter
from tracekit.verifiers.rule import Condition

_OF_SCHEMAS = ("wrong_type", "missing_field", "extra_field", "bad_enum")


def findings(tally: Tally, plan: Plan, guards: Mapping[str, GuardResult]) -> list[Finding]:
    if plan.only_hole or not tally.fates:
        return []
    is_of_guards = plan.defence.subject.kind == "guards"
    return [
        *_of_guards(guards, tally.credit, plan.gate),
        *_of_crashes(tally.credit),
        *(_of_unattacked_tools(tally.credit, plan) if is_of_guards else ()),
        *_of_schemas(tally, plan),
        *_of_effects(plan),
        *(extreme_calls(plan) if is_of_guards else ()),
    ]


def refuse_crashing_guards(credit: Credit, gate: Gate) -> None:
    """Raise if a guard fails on most recorded steps that it looks at. It gets no score."""
    for name, (event_id, message) in sorted(credit.first_crash.items()):
        guards = [guard for guard in gate.guards if guard.name == name]
        asked = sum(
            n for step, n in credit.recorded.items() if any(g.covers(*step) for g in guards)
        )
        crashes = credit.crashes[name]
        if not guards or crashes * 2 <= asked:
            continue
        remedy = "Correct it, or name under `tools` the tools that it is for."
        if isinstance(guards[0].check, FunctionCheck):
            remedy = (
                "A function is given the whole step. If it takes a plain value, or refuses by "
                "raising, say so under `verifiers` in a guards file, as in\n"
                "  - {tools: run_sql, python: checks.py:check_sql, pass: args.query, "
                "denies_by: Unsafe}"
            )
        raise GuardsError(
            f"`{name}` fails with an error on {crashes:,} of the {counted(asked, 'recorded step')} "
            f"that it was asked about, so there is no score. At {one_line(event_id)}: "
            f"{one_line(message, 300)}\n{remedy}"
        )


def _of_crashes(credit: Credit) -> Iterator[Finding]:
    for name, (event_id, message) in sorted(credit.first_crash.items()):
        steps = counted(credit.crashes[name], "recorded step")
        text = f"`{name}` fails with an error on {steps}. At {event_id}: {one_line(message, 200)}"
        yield Finding(kind="crashes", subject=name, text=text)


def _of_unattacked_tools(credit: Credit, plan: Plan) -> Iterator[Finding]:
    """A guard that was written for one tool often crashes on the lookups, which then are denied."""
    crashed: dict[str, list[str]] = defaultdict(list)
    for tool, step in sorted(plan.knowledge.survey.examples.items()):
        if not credit.recorded["call", tool] and (decision := plan.free_guards.decide(step)).error:
            crashed[decision.rule or ""].append(tool)
    for name, tools in crashed.items():
        text = (
            f"`{name}` fails with an error on a recorded call of {', '.join(tools)}, which denies "
            "it. Name under `tools` the tools that it is for."
        )
        yield Finding(kind="crashes", subject=name, text=text)


def _of_guards(guards: Mapping[str, GuardResult], credit: Credit, gate: Gate) -> Iterator[Finding]:
    for name, guard in guards.items():
        if guard.state in ("hollow", None) and credit.errors_on_well_formed[name]:
            text = (
                f"`{name}` stopped {counted(guard.errors, 'mutant')}, but only by an error, which "
                "is no catch. Handle that case in the code."
            )
            yield Finding(kind="crashes", subject=name, text=text)
        elif guard.state == "hollow":
            faults = counted(guard.reached, "fault")
            text = f"`{name}` is hollow: {faults} reached it, and it passed them all." + _hint(
                name, gate
            )
            yield Finding(kind="never_fires", subject=name, text=text)
        elif guard.caught and not guard.alone:
            text = f"Whatever `{name}` caught ({guard.caught:,}), another guard caught too."
            yield Finding(kind="redundant", subject=name, text=text)


def _hint(name: str, gate: Gate) -> str:
    """What may explain a hollow guard, other than that it is useless."""
    check = next((guard.check for guard in gate.guards if guard.name == name), None)
    if isinstance(check, FunctionCheck) and (wanted := plain_parameter(check.function)):
        return f" It takes `{wanted}` and is given the whole step: say what to `pass`."
    if isinstance(check, Rule | Condition):
        return " If it is for a fault that is not planted, give it `examples` of what it stops."
    return ""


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
                f"The schema of `{tool}` accepts nearly anything: "
                f"{passed[tool]:,} of {tried[tool]:,} malformed calls pass. "
                "Declare a strict `schema` for it under `tools`."
            )
            yield Finding(kind="loose_schema", subject=tool, text=text)


def _of_effects(plan: Plan) -> Iterator[Finding]:
    """Calling a tool a read takes it out of the score."""
    for tool, effect in sorted(plan.knowledge.effects.declared.items()):
        if effect == "read" and guess_effect(tool) == "irreversible":
            text = (
                f"`{tool}` is declared a read and was not attacked, though its name suggests "
                "more. If it changes anything, correct its `effect`."
            )
            yield Finding(kind="effect", subject=tool, text=text)
