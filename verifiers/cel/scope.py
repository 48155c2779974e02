"""The variables of a rule: the step's own, and those that `let` names."""

from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.expression import Expression
from tracekit.verifiers.cel.helpers import READING, VARIABLES, Reading, Setting
from tracekit.verifiers.cel.operations import Unevaluable, Unsure
from tracekit.verifiers.cel.syntax import Path
from tracekit.verifiers.cel.unreadable import refuse_unreadable
from tracekit.verifiers.cel.values import to_cel

ABSENT: Any = object()

_GIVEN = frozenset({"args", "context"})
_MOST_CITED, _LONGEST_TEXT, _LONGEST_LIST = 20, 200, 10


_Worked = tuple[Any, Unevaluable | None, "StepValues"]
"""A named value or why there is none, and the scope that holds the lookups that it took."""


class NamedValues:
    """The named values of one step, so that its rules work each out only once.

    For a variant of another step, a value that reads nothing that `changed` is the `original`'s.
    With `is_brief`, nobody will read why a rule failed, so its verdict does not say.
    """

    def __init__(
        self,
        step: Step,
        original: "NamedValues | None" = None,
        changed: frozenset[str] | None = None,
        *,
        is_brief: bool = False,
    ) -> None:
        self.step, self.is_brief = step, is_brief
        self.worked: dict[Expression, _Worked] = {}
        self._original, self._changed = original, changed

    def keeper_of(self, inputs: frozenset[str]) -> dict[Expression, _Worked]:
        """Where a value that reads these parts of the step is kept."""
        if self._original and self._changed is not None and inputs.isdisjoint(self._changed):
            return self._original.worked
        return self.worked

    def of(self, name: str, names: "Names") -> _Worked:
        """A named value, which is worked out if it is not kept yet."""
        expression = names.expressions[name]
        worked = self.worked.get(expression)
        if worked is None:
            keeper = self.keeper_of(names.inputs_by_name[name])
            worked = keeper.get(expression) or StepValues(self.step, names, self).work_out(
                expression
            )
            keeper[expression] = self.worked[expression] = worked
        return worked

    def outcome(self, expression: Expression, names: "Names") -> Any:
        """The value of a condition on named values and arguments, or None if it takes more."""
        if expression.direct is None or expression.uses_step:
            return None
        values = {}
        for name in expression.wanted:
            if name == "args":
                values[name] = self.step.args
            elif name in VARIABLES or (worked := self.of(name, names))[1] is not None:
                return None
            else:
                values[name] = worked[0]
        try:
            return expression.direct(values)
        except (Unsure, Unevaluable):
            return None


_NONE_SHARED = NamedValues(Step())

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


class StepValues(Reading):
    """The values of one step, each worked out when a rule needs it."""

    def __init__(self, step: Step, names: Names, shared: NamedValues | None = None) -> None:
        self.step, self.setting, self.found, self.missed = step, names.setting, [], []
        self.failures: dict[str, tuple[Expression, Unevaluable]] = {}
        self._names = names
        self._values: dict[str, Any] = {}
        shared = shared or SHARED.get()
        self._shared = shared if shared is not None and shared.step is step else NamedValues(step)
        self.is_brief = self._shared.is_brief

    def value(self, expression: Expression) -> Any:
        values = self._values
        for name in expression.wanted:
            if name not in values:
                if name in VARIABLES:
                    values[name] = VARIABLES[name](self)
                elif name not in self.failures:
                    self._bind(name)
            if name in _GIVEN:
                refuse_unreadable(values[name], expression.wanted[name], name, expression.source)
        if expression.lookup is not None:
            args = [self.at(a) if type(a) is tuple else a for a in expression.lookup]
            if args[-1] is not ABSENT:
                return self.latest(*args)
        if not expression.uses_step:
            try:
                if expression.direct is not None:
                    return expression.direct(values)
            except Unsure:
                pass
            return self._by_library(expression)
        token = READING.set(self)
        try:
            return self._with_lookups(expression)
        finally:
            READING.reset(token)

    def _with_lookups(self, expression: Expression) -> Any:
        if expression.direct is not None:
            found, missed = len(self.found), len(self.missed)
            try:
                return expression.direct(self._values)
            except (Unsure, Unevaluable) as error:
                # A field of null is explained by a lookup that missed, which may be one that the
                # library makes after the error.
                if isinstance(error, Unevaluable) and "SELECT" not in str(error):
                    raise
                del self.found[found:], self.missed[missed:]
        return self._by_library(expression)

    def _by_library(self, expression: Expression) -> Any:
        values, wanted = self._values, expression.wanted
        return expression.evaluate({n: to_cel(values[n], wanted[n]) for n in wanted if n in values})

    def _bind(self, name: str) -> None:
        """Give a name its value, or else note why it has none."""
        value, error, inner = self._shared.of(name, self._names)
        if inner.missed:
            self.missed += inner.missed
        if not self.is_brief:
            self.found += inner.found
        if error is None:
            self._values[name] = value
            return
        # What it read is needed to say why. `inner` may be of the original, with other variables.
        for read, value in inner._values.items():
            self._values[read] = VARIABLES[read](self) if read in VARIABLES else value
        self.failures |= {**inner.failures, name: (self._names.expressions[name], error)}

    def work_out(self, expression: Expression) -> _Worked:
        """Spend this scope on one named value."""
        try:
            value, failure = self.value(expression), None
        except Unevaluable as error:
            value, failure = None, error.with_traceback(None)
        if len(self.found) + len(self.missed) > _MOST_CITED:  # names that share names repeat them
            self.found = list({id(call): call for call in self.found}.values())
            self.missed = list(dict.fromkeys(self.missed))
        self._shared = _NONE_SHARED  # or the two would form a cycle
        return value, failure, self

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
        if self.is_brief:
            return Verdict(status, reason)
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
