"""Decides on many variants of one step, and asks a rule again only if what it reads has changed."""

from functools import lru_cache
from typing import NamedTuple

from tracekit.events.step import Step
from tracekit.events.verdict import Decision, Verdict
from tracekit.gate.core import Gate, decision_of
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.reach import Reach, reach_of, reach_of_rule
from tracekit.verifiers.cel.scope import SHARED, NamedValues
from tracekit.verifiers.inputs import differences
from tracekit.verifiers.rule import Condition


class Attributed(NamedTuple):
    """The gate's decision on a variant, and the part that each guard had in it."""

    decision: Decision
    stops: tuple[Decision, ...]
    """What each guard that would stop the variant decides on its own."""
    reached: tuple[str, ...]
    """The guards, and the allow rules, that were asked about a part that had changed."""


class Affected(NamedTuple):
    """What a change in some parts of a step means for the guards, each by its `id`."""

    asked_again: set[int]
    reached: set[int]
    """Those that it puts to the test, whatever else the step holds."""
    maybe_reached: dict[int, Reach]
    """Those for which that depends on the role, or on where a value came from."""
    is_other_tool: bool


class Reaches:
    """The reach of each guard and allow rule of a gate, worked out once."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        allows = ((rule, reach_of_rule(rule)) for rule in gate.rules if rule.outcome == "allow")
        self.of_allow_rules = [(rule, reach) for rule, reach in allows if reach.checks]
        """Those that have a condition. There is nothing to test in the others."""
        self._of_guards = {id(guard): reach_of(guard) for guard in gate.guards}  # names can repeat
        self._of_all = self._of_guards | {id(rule): reach for rule, reach in self.of_allow_rules}
        self.affected = lru_cache(maxsize=1024)(self._affected)

    def _affected(self, changed: frozenset[str] | None) -> Affected:
        again, tested = set(self._of_guards), self._of_all
        if changed is not None:
            again = {key for key, reach in self._of_guards.items() if reach.depends_on & changed}
            # The arguments of another tool are ordinary for it, and test no rule on them.
            faulty = {p for p in changed if not ("tool" in changed and p.startswith("args"))}
            tested = {key: reach for key, reach in tested.items() if reach.checks & faulty}
        maybe = {key: reach for key, reach in tested.items() if reach.has_circumstances}
        return Affected(again, tested.keys() - maybe, maybe, changed is None or "tool" in changed)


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
        changed = differences(self._original, step)
        again, tested, maybe, is_other_tool = self._reaches.affected(changed)
        known = self._original_verdicts
        stops: list[Decision] = []
        reached: list[str] = []
        asked = 0

        def ask(guard: Guard, step: Step) -> Verdict:
            nonlocal asked
            asked += 1
            if (key := id(guard)) in again:
                verdict = guard.ask(step)
            else:
                verdict = known[key] if key in known else self._of_original(guard)
            status = verdict.status
            if is_stop := status == "failed" or status == "error":
                stops.append(decision_of(guard, verdict, []))
            is_tested = key in tested or (key in maybe and maybe[key].is_met_by(step))
            if (is_tested and status != "not_applicable") or (is_stop and is_other_tool):
                reached.append(guard.name)
            return verdict

        token = SHARED.set(NamedValues(step, self._original_values, changed, is_brief=True))
        try:
            decision = self._gate.settle(step, ask)
            for guard in (
                self._gate.covering(step.kind, step.tool)[asked:] if ask_all and asked else ()
            ):
                if guard.stage is not Stage.MODEL:
                    ask(guard, step)
        finally:
            SHARED.reset(token)
        if with_reason and decision.outcome != "allow":
            decision = self._with_reason(decision, step)
        for rule, reach in self._reaches.of_allow_rules if step.kind == "call" else ():
            is_changed = id(rule) in tested or id(rule) in maybe
            reached += [rule.name] * (
                is_changed and rule.covers(step.tool) and reach.is_met_by(step)
            )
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
