"""What each guard reads of a step, and so which faults can reach it."""

from typing import NamedTuple

from tracekit.events.step import Step
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.policy import Grants, Rule
from tracekit.verifiers.cel.helpers import VARIABLES, Reading, Setting
from tracekit.verifiers.cel.inputs import UNTRUSTED_RESULT, UNTRUSTED_VALUE
from tracekit.verifiers.confirmation import Confirmed
from tracekit.verifiers.function import FunctionCheck
from tracekit.verifiers.inputs import ANYTHING
from tracekit.verifiers.options import Builtin
from tracekit.verifiers.plain import PlainCheck
from tracekit.verifiers.rule import Condition

_ANYTHING = frozenset({ANYTHING})
_UNTRUSTED = (UNTRUSTED_VALUE, UNTRUSTED_RESULT)
_TOOL = frozenset({"tool"})
_OF_SCHEMAS = frozenset({"args", "result", "text", "failed"})
_OF_LIMITS = {
    "limits.tokens": frozenset({"spent.tokens"}),
    "limits.cost_usd": frozenset({"spent.cost_usd"}),
    "limits.timeout_s": frozenset({"spent.elapsed_s"}),
}


class Reach(NamedTuple):
    """The parts of a step that matter to a guard, named as in `tracekit.verifiers.inputs`."""

    checks: frozenset[str]
    """What it is there to check. A fault that changes none of these does not reach it."""
    depends_on: frozenset[str]
    """Two steps that agree in all of these get the same verdict from it."""
    setting: Setting = Setting()
    restriction: Rule | None = None
    """The deny or escalate rule that it is, which may be for other roles or environments."""

    @property
    def has_circumstances(self) -> bool:
        """Whether it takes more than a change in what it checks to put the guard to the test."""
        return self.restriction is not None or self.is_about_untrusted_text

    def is_met_by(self, step: Step) -> bool:
        """Whether a step has those circumstances."""
        if self.restriction is not None and not self.restriction.in_force(step):
            return False
        return self.checks.isdisjoint(_UNTRUSTED) or self._meets_untrusted_text(step)

    @property
    def is_about_untrusted_text(self) -> bool:
        return not self.checks.isdisjoint(_UNTRUSTED)

    def _meets_untrusted_text(self, step: Step) -> bool:
        reading = Reading(step, self.setting)
        if UNTRUSTED_VALUE not in self.checks:
            return bool(VARIABLES["untrusted"](reading))
        whole = "args" in self.checks
        read = [v for name, v in step.args.items() if whole or f"args.{name}" in self.checks]
        return reading.from_untrusted(read if step.kind == "call" else step.text)


def reach_of(guard: Guard) -> Reach:
    reach = _of_check(guard)
    if guard.when is None:
        return reach
    return reach._replace(depends_on=reach.depends_on | guard.when.inputs)


def reach_of_rule(rule: Rule) -> Reach:
    entry, checks = rule.entry, rule.inputs
    circumstances = {"role": entry.roles, "facts": entry.environments, "time": entry.expires}
    depends_on = checks | {name for name, given in circumstances.items() if given}
    if rule.outcome == "allow":
        return Reach(depends_on, depends_on | _TOOL, rule.setting)
    # A rule that reads nothing has one answer to every fault, so every fault reaches it.
    return Reach(checks or _ANYTHING, depends_on | _TOOL, rule.setting, restriction=rule)


def _of_check(guard: Guard) -> Reach:
    check = guard.check
    if isinstance(check, Condition):
        return Reach(check.inputs or _ANYTHING, check.inputs, check.names.setting)
    if isinstance(check, Rule):
        return reach_of_rule(check)
    if isinstance(check, Grants):
        parts = [reach_of_rule(rule).depends_on for rule in check.rules]
        return Reach(_ANYTHING, _TOOL.union(*parts))
    if guard.stage is Stage.LIMIT:
        return Reach(_OF_LIMITS.get(guard.name, frozenset({"calls"})), _ANYTHING)
    if guard.stage is Stage.SCHEMA:
        return Reach(_OF_SCHEMAS, _OF_SCHEMAS | _TOOL)
    # The user's code is always asked again: were it to decide by chance, the controls must show it.
    if isinstance(check, FunctionCheck) and isinstance(check.function, PlainCheck):
        return Reach(check.function.inputs, _ANYTHING)
    paths = check.arguments if isinstance(check, Builtin) else ()
    named = frozenset(f"args.{path.partition('.')[0]}" for path in paths)
    if type(check) is Confirmed:
        return Reach(named | {"messages"}, named | {"messages"})
    if isinstance(check, Builtin) and named and guard.steps == ("call",):
        return Reach(named, named | _TOOL if check.reads_only_arguments else _ANYTHING)
    return Reach(_ANYTHING, _ANYTHING)
