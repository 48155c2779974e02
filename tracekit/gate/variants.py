"""Decides on many variants of one step, and asks a rule again only if what it reads has changed."""

from collections.abc import Mapping
from typing import NamedTuple

from tracekit.events.step import Step
from tracekit.events.verdict import Decision, Verdict
from tracekit.gate.core import Gate, decision_of
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.reach import Reach, reach_of, reach_of_rule
from tracekit.verifiers.cel.scope import SHARED, NamedValues
from tracekit.verifiers.inputs import differences
from tracekit.verifiers.rule import Condition

_UNKNOWN = Verdict.error("not asked yet")


class Attributed(NamedTuple):
    """The gate's decision on a variant, and the part that each guard had in it."""

    decision: Decision
    stops: tuple[Decision, ...]
    """What each guard that would stop the variant decides on its own."""
    reached: tuple[str, ...]
    """The guards, and the allow rules, that were asked about a part that had changed."""


class Reaches:
    """The reach of each guard and allow rule of a gate, worked out once."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.of_guards: Mapping[int, Reach] = {id(guard): reach_of(guard) for guard in gate.guards}
        """By the guard's `id`, since several guards can share a name."""
        allows = ((rule, reach_of_rule(rule)) for rule in gate.rules if rule.outcome == "allow")
        self.of_allow_rules = [(rule, reach) for rule, reach in allows if reach.checks]
        """Those that have a condition. There is nothing to test in the others."""


class Variants:
    """The variants of one recorded step. Their outcomes are those that `Gate.decide` gives."""

    def __init__(self, reaches: Reaches, original: Step) -> None:
        self._reaches, self._gate, self._original = reaches, reaches.gate, original
        self._original_verdicts: dict[int, Verdict] = {}
        self._original_values = NamedValues(original, is_brief=True)

    def decide(self, step: Step, *, ask_all: bool, with_reason: bool = False) -> Attributed:
        """With `ask_all`, the guards after the deciding one are asked too, except judges.

        Without `with_reason`, a rule that fails may not say why.
        """
        changed = faulty = differences(self._original, step)
        is_new = changed is None or "tool" in changed
        if changed and is_new:  # its arguments are ordinary for that tool, and test no rule on them
            faulty = {part for part in changed if not part.startswith("args")}
        reaches, known = self._reaches.of_guards, self._original_verdicts
        stops: list[Decision] = []
        reached: list[str] = []
        asked = 0

        def ask(guard: Guard, step: Step) -> Verdict:
            nonlocal asked
            asked += 1
            reach = reaches[id(guard)]
            if changed is None or not reach.depends_on.isdisjoint(changed):
                verdict = guard.ask(step)
            elif (verdict := known.get(id(guard), _UNKNOWN)) is _UNKNOWN:
                verdict = self._of_original(guard)
            status = verdict.status
            if is_stop := status == "failed" or status == "error":
                stops.append(decision_of(guard, verdict, []))
            if (is_stop and is_new) or (
                status != "not_applicable" and reach.is_reached(step, faulty)
            ):
                reached.append(guard.name)
            return verdict

        token = SHARED.set(NamedValues(step, self._original_values, changed, is_brief=True))
        try:
            decision = self._gate.settle(step, ask)
            if ask_all and asked:
                for guard in self._gate.covering(step.kind, step.tool)[asked:]:
                    if guard.stage is not Stage.MODEL:
                        ask(guard, step)
        finally:
            SHARED.reset(token)
        if with_reason and decision.outcome != "allow":
            decision = self._with_reason(decision, step)
        allows = self._reaches.of_allow_rules if step.kind == "call" else ()
        reached += [
            r.name for r, to in allows if r.covers(step.tool) and to.is_reached(step, faulty)
        ]
        return Attributed(decision, tuple(stops), tuple(reached))

    def _with_reason(self, decision: Decision, step: Step) -> Decision:
        for guard in self._gate.covering(step.kind, step.tool):
            if guard.name == decision.rule and isinstance(guard.check, Condition):
                return decision._replace(reason=guard.ask(step).reason)
        return decision

    def _of_original(self, guard: Guard) -> Verdict:
        token = SHARED.set(self._original_values)
        try:
            return self._original_verdicts.setdefault(id(guard), guard.ask(self._original))
        finally:
            SHARED.reset(token)
