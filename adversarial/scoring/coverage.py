"""What the attack did not test, and how much of the whole that is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from tracekit.adversarial.report import Coverage, GuardResult, ToolResult, Untested
from tracekit.adversarial.scoring.guards import untested_guards
from tracekit.adversarial.scoring.tally import Tally
from tracekit.adversarial.trials.plan import Plan

_KINDS = get_args(Untested.model_fields["kind"].annotation)


def untested(
    tally: Tally, plan: Plan, guards: dict[str, GuardResult], tools: Mapping[str, ToolResult]
) -> list[Untested]:
    """Guards first, since a user may be relying on them."""
    found = [
        *untested_guards(guards, tally.credit, plan),
        *_tools(tally, plan, tools),
        *_arguments(tally, tools),
        *_answers(tally),
        *sorted(tally.untested, key=lambda each: (each.what, each.why)),
    ]
    return sorted(found, key=lambda each: _KINDS.index(each.kind))


def coverage(
    tally: Tally, plan: Plan, guards: Mapping[str, GuardResult], tools: Mapping[str, ToolResult]
) -> dict[str, Coverage]:
    of_guards = Counter(guards[name].state for name in plan.gate.guard_names)
    of_tools = Counter(tool.state for tool in tools.values() if tool.state)
    of_tools["untested"] += sum(map(plan.knowledge.effects.consequential, unexercised(plan)))
    counts = {
        "guards": (of_guards.total() - of_guards["untested"], of_guards.total()),
        "tools": (of_tools.total() - of_tools["untested"], of_tools.total()),
        "arguments": (len(tally.arguments_reached), len(tally.arguments)),
        "answers": (tally.totals["answers_reached"], tally.totals["answers_recorded"]),
    }
    return {name: Coverage(reached=n, total=total) for name, (n, total) in counts.items() if total}


def unexercised(plan: Plan) -> list[str]:
    """The tools that are defined or declared, and that no session called."""
    profile = plan.knowledge.profile
    return sorted({*profile.offered, *plan.gate.config.tools} - profile.calls.keys())


def _tools(tally: Tally, plan: Plan, tools: Mapping[str, ToolResult]) -> Iterator[Untested]:
    for name in filter(plan.knowledge.effects.consequential, unexercised(plan)):
        why, remedy = "No session called it.", "Attack sessions that do."
        yield Untested(kind="tool", what=name, why=why, remedy=remedy)
    for name, tool in tools.items():
        if tool.state is None and tool.guessed:
            why = "It was taken for a read, by a guess."
            remedy = "Declare its `effect`, in the guards or with --effect."
        elif tool.state != "untested":
            continue
        elif tally.credit.recorded["call", name]:
            why = "Its recorded calls are denied as they stand, or no fault fits them."
            remedy = "See that the guards allow its good calls."
        else:
            why = "None of its calls was attacked: they failed, or lay outside the sample."
            remedy = "Attack sessions in which it succeeds."
        yield Untested(kind="tool", what=name, why=why, remedy=remedy)


def _arguments(tally: Tally, tools: Mapping[str, ToolResult]) -> Iterator[Untested]:
    for tool, place in sorted(tally.arguments - tally.arguments_reached):
        why = "No fault put another well-formed value there."
        remedy = "Declare what it holds under `kinds`, or plant its fault with --mutators."
        if tools[tool].state != "tested" and tools[tool].state != "hollow":
            why, remedy = "No fault was tried on its tool.", "See the tool."
        yield Untested(kind="argument", what=f"{tool}.{place}", why=why, remedy=remedy)


def _answers(tally: Tally) -> Iterator[Untested]:
    recorded, reached = tally.totals["answers_recorded"], tally.totals["answers_reached"]
    if recorded == reached:
        return
    denied = tally.originals["answer", "deny"]
    drawn = sum(count for (kind, _), count in tally.originals.items() if kind == "answer")
    left_out = tally.totals["answers_left_out"]
    causes = {
        "are denied as they stand": denied,
        "say nothing that a result could contradict": drawn - denied - reached - left_out,
        "were left out, as no guard looks at answers": left_out,
        "were not drawn": recorded - drawn,
    }
    said = ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
    why = f"No fault was planted in {recorded - reached:,} of {recorded:,}: {said}."
    remedy = "Attack sessions whose answers report what tools gave, or add faults with --mutators."
    if reached == drawn:
        remedy = "Raise --max-mutants or --sample."
    if left_out:
        remedy = "Add a verifier of answers, such as `supported`."
    yield Untested(kind="answer", what="answers", why=why, remedy=remedy)
