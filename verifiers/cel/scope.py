"""The variables of a rule: the step's own, and those that `let` names."""

from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from tracekit.errors import GuardsError
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.expression import Expression, Unevaluable
from tracekit.verifiers.cel.helpers import READING, VARIABLES, Reading, Setting
from tracekit.verifiers.cel.syntax import Path
from tracekit.verifiers.cel.values import to_cel

ABSENT: Any = object()

_MOST_CITED, _LONGEST_TEXT, _LONGEST_LIST = 20, 200, 10


class _Worked(NamedTuple):
    """A named value, the same in CEL's form, and the lookups that it took."""

    value: Any
    converted: Any
    found: list[Call]
    missed: list[str]


class NamedValues:
    """The named values of one step, so that its rules work each out only once.

    For a variant of another step, a value that reads nothing that `changed` is the `original`'s.
    """

    def __init__(
        self, step: Step, original: "NamedValues | None" = None, changed: set[str] | None = None
    ) -> None:
        self.step = step
        self.worked: dict[Expression, _Worked] = {}
        self._original, self._changed = original, changed

    def keeper_of(self, inputs: frozenset[str]) -> dict[Expression, _Worked]:
        """Where a value that reads these parts of the step is kept."""
        if self._original and self._changed is not None and inputs.isdisjoint(self._changed):
            return self._original.worked
        return self.worked


SHARED: ContextVar[NamedValues | None] = ContextVar("shared", default=None)
"""The named values of the decision under way."""


class Names:
    """The values that `let` names, each of which can use those before it."""

    def __init__(self, setting: Setting = Setting()) -> None:  # noqa: B008
        self.setting = setting
        self.expressions: dict[str, Expression] = {}
        self.inputs_by_name: dict[str, frozenset[str]] = {}

    def plus(self, name: str, source: str) -> "Names":
        if not name.isidentifier() or name in VARIABLES or name in self.expressions:
            raise GuardsError(f'"{name}" is taken, or is not a plain name. Choose another.')
        names = Names(self.setting)
        names.expressions = {**self.expressions, name: self.compile(source)}
        names.inputs_by_name = {**self.inputs_by_name, name: self.inputs(names.expressions[name])}
        return names

    def compile(self, source: str) -> Expression:
        return Expression(source, self.expressions)

    def behind(self, expression: Expression) -> Iterator[Expression]:
        """An expression and those of all the names that it needs."""
        needed = set(expression.wanted)
        for name, named in reversed(self.expressions.items()):
            if name in needed:
                needed.update(named.wanted)
                yield named
        yield expression

    def inputs(self, expression: Expression) -> frozenset[str]:
        """The parts of a step that an expression reads, itself or through the names it needs."""
        return frozenset().union(*(each.inputs for each in self.behind(expression)))


class Scope(Reading):
    """The values of one step, each worked out when a rule needs it."""

    def __init__(self, step: Step, names: Names) -> None:
        super().__init__(step, names.setting)
        self.failures: dict[str, tuple[Expression, Unevaluable]] = {}
        self._names, self._inputs = names.expressions, names.inputs_by_name
        self._values: dict[str, Any] = {}
        self._converted: dict[str, Any] = {}

    def value(self, expression: Expression) -> Any:
        values, data = self._values, {}
        if (threshold := expression.threshold) is not None:
            name = threshold.path[0]
            values[name] = VARIABLES[name](self)
            if (answer := threshold.test(self.at(threshold.path))) is not None:
                return answer
        for name, wanted in expression.wanted.items():
            if name in VARIABLES:
                values[name] = VARIABLES[name](self)
            elif name not in values and not self._bind(name):
                continue
            converted = self._converted.get(name, ABSENT)
            data[name] = to_cel(values[name], wanted) if converted is ABSENT else converted
        if expression.lookup is not None:
            args = [self.at(a) if type(a) is tuple else a for a in expression.lookup]
            if args[-1] is not ABSENT:
                return self.latest(*args)
        if not expression.uses_step:
            return expression.evaluate(data)
        token = READING.set(self)
        try:
            return expression.evaluate(data)
        finally:
            READING.reset(token)

    def _bind(self, name: str) -> bool:
        """Work out a named value, and say whether it has one."""
        if name in self.failures:
            return False
        expression, decision = self._names[name], SHARED.get()
        ours = decision is not None and decision.step is self.step
        shared = decision.keeper_of(self._inputs[name]) if decision and ours else {}
        worked = shared.get(expression)
        if worked is None:
            try:
                worked = shared[expression] = self._work_out(expression)
            except Unevaluable as error:
                self.failures[name] = expression, error
                return False
        else:
            self.found += worked.found
            self.missed += worked.missed
        self._values[name], self._converted[name] = worked.value, worked.converted
        return True

    def _work_out(self, expression: Expression) -> _Worked:
        found, missed = len(self.found), len(self.missed)
        value = self.value(expression)
        # A record that was looked up can be large, so each rule converts just the fields it reads.
        converted = to_cel(value) if expression.lookup is None else ABSENT
        return _Worked(value, converted, self.found[found:], self.missed[missed:])

    def at(self, path: Path) -> Any:
        """The value at a path, or `ABSENT`."""
        value: Any = self._values
        for key in path:
            if not (type(value) is dict or isinstance(value, Mapping)) or key not in value:
                return ABSENT
            value = value[key]
        return value

    def read(self, expression: Expression) -> dict[str, Any]:
        """The values at the paths that an expression read."""
        return {
            name: value
            for name, path in expression.dotted.items()
            if (value := self.at(path)) is not ABSENT
        }

    def verdict(self, status: Any, reason: str, expression: Expression) -> Verdict:
        """A verdict with the short values that were read, and the lookups that it rests on."""
        values = {name: v for name, v in self.read(expression).items() if _is_short(v)}
        found = self.found[-_MOST_CITED:]
        cites = tuple({call.event_id: None for call in found}) if found else ()
        return Verdict(status, reason, False, values, cites)


def _is_short(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return len(value) <= _LONGEST_TEXT
    if kind is list:
        few = len(value) <= _LONGEST_LIST
        return few and all(type(item) is not list and _is_short(item) for item in value)
    return kind is int or kind is float or not isinstance(value, Mapping)
