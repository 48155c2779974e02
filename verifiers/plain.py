"""Makes a guard of a check that was written for plain values, such as `check_sql(query)`."""

import builtins
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.text import one_line
from tracekit.verifiers.cel.diagnosis import diagnose
from tracekit.verifiers.cel.expression import Expression
from tracekit.verifiers.cel.operations import Unevaluable
from tracekit.verifiers.cel.scope import ABSENT, Names, StepValues
from tracekit.verifiers.function import marks_of
from tracekit.verifiers.inputs import ANYTHING
from tracekit.verifiers.phrases import did_you_mean, is_slip, quote


class PlainCheck:
    """Calls a function with values from the step, and reads its answer.

    `passed` holds the expression of each argument, by its position or its keyword. With none, the
    function gets the step. `denies_by` is the boolean that it returns to refuse, or the names of
    the exceptions that it raises to refuse. With `every_tool`, it is not asked about a tool that
    does not have the arguments.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        passed: Mapping[int | str, Expression],
        denies_by: bool | Sequence[str],
        names: Names,
        *,
        every_tool: bool,
    ) -> None:
        self.tracekit_marks = marks_of(function)
        self._name = self.tracekit_marks.name
        self._function, self._passed, self._names = function, passed, names
        self._true_denies = denies_by is True
        listed = () if isinstance(denies_by, bool) else denies_by
        self._refusals = frozenset(name.rpartition(".")[2] for name in listed)
        self.inputs = frozenset().union(*map(names.inputs, passed.values())) or frozenset(
            {ANYTHING}
        )
        """The parts of a step that the function is given."""
        bare = (each.bare_path for each in passed.values() if each.bare_path and every_tool)
        self._arguments = {path[1] for path in bare if path[0] == "args" and path[1:]}
        self._require_fit()

    def __call__(self, step: Step) -> Any:
        if self._arguments and self._arguments.isdisjoint([*step.args, *_defined(step)]):
            return Verdict.not_applicable()
        scope, values = StepValues(step, self._names), {}
        for key, expression in self._passed.items():
            try:
                values[key] = _value(scope, expression)
            except Unevaluable as error:
                return diagnose(scope, expression, error)
        positional, keywords = _split(values or {0: step})
        try:
            answer = self._function(*positional, **keywords)
        except Exception as error:
            return self._refusal(error)
        return self._awaited(answer) if inspect.isawaitable(answer) else self._read(answer)

    async def _awaited(self, answer: Awaitable[Any]) -> Any:
        try:
            return self._read(await answer)
        except Exception as error:
            return self._refusal(error)

    def _read(self, answer: Any) -> Any:
        if isinstance(answer, bool):
            return answer != self._true_denies
        if self._refusals and not isinstance(answer, Verdict):
            return True
        if answer is None:
            cause = f"{self._name} returned {quote(answer)}, not True or False"
            return Verdict.error(f"{cause}. If it refuses by raising, give it `denies_by`")
        return answer

    def _refusal(self, error: Exception) -> Verdict:
        # Every bug raises a subclass of Exception, so that name stands for the class itself alone.
        parents = (kind for kind in type(error).__mro__ if kind not in Exception.__mro__)
        if self._refusals.isdisjoint(kind.__name__ for kind in (type(error), *parents)):
            raise error
        return Verdict.failed(one_line(str(error), 500) or f"{self._name} refused it")

    def _require_fit(self) -> None:
        """Refuse a misspelt exception, and arguments that the function does not take."""
        visible = {**vars(builtins), **getattr(inspect.unwrap(self._function), "__globals__", {})}
        known = [n for n, v in visible.items() if isinstance(v, type) and issubclass(v, Exception)]
        for name in sorted(self._refusals):
            if name not in known and is_slip(name, known):
                raise GuardsError(f'There is no exception "{name}".{did_you_mean(name, known)}')
        try:
            signature = inspect.signature(self._function)
        except ValueError:  # some functions written in C have none
            return
        positional, keywords = _split(self._passed or {0: None})
        try:
            signature.bind(*positional, **keywords)
        except TypeError as error:
            raise GuardsError(f"`pass` does not fit {self._name}{signature}: {error}.") from None


def plain_parameter(function: Callable[..., Any]) -> str | None:
    """A function's first parameter, if its annotation shows that it is not meant for a step."""
    parameters = inspect.signature(function).parameters if inspect.isfunction(function) else {}
    for first in list(parameters.values())[:1]:
        kind = getattr(first.annotation, "__name__", str(first.annotation)).partition("[")[0]
        if kind in ("str", "int", "float", "bytes", "list", "dict"):
            return f"{first.name}: {kind}"
    return None


def _split(values: Mapping[Any, Any]) -> tuple[list[Any], dict[str, Any]]:
    keywords = {key: value for key, value in values.items() if isinstance(key, str)}
    return [value for key, value in values.items() if key not in keywords], keywords


def _value(scope: StepValues, expression: Expression) -> Any:
    """A path gives the very value that the tool will get, which CEL would have tidied."""
    value = scope.value(expression)
    exact = scope.at(expression.bare_path) if expression.bare_path else ABSENT
    return value if exact is ABSENT else exact


def _defined(step: Step) -> Any:
    """The arguments that the tool's definition names."""
    parameters = (step.definition or {}).get("parameters")
    return (parameters.get("properties") if isinstance(parameters, dict) else None) or ()
