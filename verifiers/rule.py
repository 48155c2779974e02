"""Rules: a CEL condition on a step, with named values and a reason that quotes them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.errors import GuardsError
from tracekit.events.encoding import as_text
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.expression import Expression, Unevaluable
from tracekit.verifiers.cel.helpers import READING, VARIABLES, Reading, Setting
from tracekit.verifiers.cel.syntax import Path
from tracekit.verifiers.phrases import did_you_mean, quote

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+?)(?::(,?(?:\.\d+)?[f%]))?\}")
_NO_KEY = re.compile(r'Key not found in map : "?(.*?)"?$')
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_GIVEN = ("args", "context")
_ABSENT: Any = object()
_LONGEST_VALUE = 200


class Names:
    """The values that `let` names, each of which can use those before it."""

    def __init__(self, setting: Setting = Setting()) -> None:  # noqa: B008
        self.setting = setting
        self.expressions: dict[str, Expression] = {}

    def plus(self, name: str, source: str) -> "Names":
        if not name.isidentifier() or name in VARIABLES or name in self.expressions:
            raise GuardsError(f'"{name}" is taken, or is not a plain name. Choose another.')
        names = Names(self.setting)
        names.expressions = {**self.expressions, name: self.compile(source)}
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


class Scope(Reading):
    """The values of one step, each worked out when a rule needs it."""

    def __init__(self, step: Step, names: Names) -> None:
        super().__init__(step, names.setting)
        self._names = names.expressions
        self._values: dict[str, Any] = {}
        self._failures: dict[str, tuple[Expression, Unevaluable]] = {}

    def value(self, expression: Expression) -> Any:
        for name in expression.wanted:
            if name not in self._values and name not in self._failures:
                self._bind(name)
        if expression.lookup is not None:
            args = [self._at(a) if isinstance(a, tuple) else a for a in expression.lookup]
            if args[-1] is not _ABSENT:
                return self.latest(*args)
        token = READING.set(self)
        try:
            return expression.evaluate(self._values)
        finally:
            READING.reset(token)

    def _bind(self, name: str) -> None:
        if name in VARIABLES:
            self._values[name] = VARIABLES[name](self)
            return
        try:
            self._values[name] = self.value(self._names[name])
        except Unevaluable as error:
            self._failures[name] = self._names[name], error

    def _at(self, path: Path) -> Any:
        value: Any = self._values
        for key in path:
            if not (type(value) is dict or isinstance(value, Mapping)) or key not in value:
                return _ABSENT
            value = value[key]
        return value

    def read(self, expression: Expression) -> dict[str, Any]:
        """The values at the paths that an expression read."""
        found = ((path, self._at(path)) for path in expression.paths)
        return {".".join(path): value for path, value in found if value is not _ABSENT}

    def verdict(self, status: Any, reason: str, expression: Expression) -> Verdict:
        """A verdict with the short values that were read, and the lookups that it rests on."""
        values = {name: v for name, v in self.read(expression).items() if _is_short(v)}
        cites = tuple(dict.fromkeys([call.event_id for call in self.found[-20:]]))
        return Verdict(status, reason, False, values, cites)

    def unevaluable(self, expression: Expression, error: Unevaluable) -> Verdict:
        """Why an expression had no value.

        Where the session lacks the evidence that a rule asks for, the rule has done its job, and
        the verdict is a failure. Anything else is an error, which never counts as a catch.
        """
        cause = _STATUS.sub("", str(error))
        for name, failure in self._failures.items():
            if f'No value with name "{name}"' in cause:
                return self.unevaluable(*failure)
        status, reason = self._cause(expression, cause)
        return self.verdict(status, reason, expression)

    def _cause(self, expression: Expression, cause: str) -> tuple[str, str]:
        if no_key := _NO_KEY.search(cause):
            return self._missing(expression, no_key[1])
        read = self.read(expression)
        if "null" in cause or "SELECT" in cause:
            if self.missed:
                return "failed", self.missed[0]
            for path in expression.paths:
                if path[0] not in _GIVEN and (gap := self._gap(path)):
                    return "failed", gap
        if "do not pair up" in cause:
            return "failed", cause
        if "index" in cause.lower() and "overload" not in cause:
            return "failed", f"{expression.source} looks for an item that is not there"
        status = "failed" if "result" in expression.wanted and "overload" in cause else "error"
        cause = "values of the wrong kind" if "overload" in cause else cause
        return status, f"cannot work out {expression.source} ({cause}){_listed(read)}"

    def _missing(self, expression: Expression, key: str) -> tuple[str, str]:
        for path in expression.paths:
            if key in path[1:] and self._at(path[: path.index(key, 1) + 1]) is _ABSENT:
                owner = path[: path.index(key, 1)]
                there = self._at(owner)
                hint = did_you_mean(key, map(str, there)) if isinstance(there, Mapping) else ""
                reason = f"{'.'.join(owner)} has no {quote(key)}{hint and '.' + hint}"
                return "error" if path[0] in _GIVEN else "failed", reason
        return "failed", f"{quote(key)} is not among the values that {expression.source} looks in"

    def _gap(self, path: Path) -> str | None:
        """Where a path runs into null, or into something that has no fields."""
        for end in range(1, len(path) + 1):
            value = self._at(path[:end])
            plain = value is not _ABSENT and not isinstance(value, Mapping)
            if value is None or (plain and end < len(path)):
                return f"{'.'.join(path[:end])} is {quote(value)}"
        return None


class Reason:
    """A sentence in which `{expression}` or `{expression:.2f}` stands for a value."""

    def __init__(self, text: str, names: Names) -> None:
        self.text = text.strip()
        self.names = names
        found = (match[1] for match in _PLACEHOLDER.finditer(text) if match[1])
        self.expressions = {source: names.compile(source) for source in found}

    def fill(self, scope: Scope) -> str:
        def value(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0][0]
            try:
                found = scope.value(self.expressions[match[1]])
            except Unevaluable:
                return "unknown"
            if match[2] and isinstance(found, int | float):
                return format(found, match[2])
            text = quote(found, _LONGEST_VALUE)
            return text[1:-1] if isinstance(found, str) else text

        return _PLACEHOLDER.sub(value, self.text)


class Condition:
    """A CEL expression that is true or false of a step. As a verifier, it passes when true."""

    def __init__(self, source: str, names: Names, reason: Reason | None = None) -> None:
        self.expression = names.compile(source)
        self.names = names
        self._reason = reason

    def test(self, scope: Scope) -> bool | Verdict:
        """True or False, or else the verdict that denies the step because it is neither."""
        try:
            value = scope.value(self.expression)
        except Unevaluable as error:
            return scope.unevaluable(self.expression, error)
        if value is True or value is False:
            return value
        reason = f"{self.expression.source} is {quote(value)}, not true or false"
        return scope.verdict("error", reason, self.expression)

    def __call__(self, step: Step) -> Verdict:
        scope = Scope(step, self.names)
        holds = self.test(scope)
        if holds is True:
            return scope.verdict("passed", "", self.expression)
        if holds is not False:
            return holds
        if self._reason is not None:
            return scope.verdict("failed", self._reason.fill(scope), self.expression)
        detail = f": {scope.missed[0]}" if scope.missed else _listed(scope.read(self.expression))
        reason = f"{self.expression.source} does not hold{detail}"
        return scope.verdict("failed", reason, self.expression)

    def reads(self, step: Step) -> Any:
        """Every value of the step that the condition reads, in full."""
        scope = Scope(step, self.names)
        self.test(scope)
        expressions = list(self.names.behind(self.expression))
        # A plain lookup's record is read only at the paths below its name.
        whole = any(each.tools and each.lookup is None for each in expressions)
        records = [call.result for call in scope.found] if whole else []
        return [scope.read(each) for each in expressions], records


def _is_short(value: Any) -> bool:
    if value is None or type(value) in (int, float, bool):
        return True
    if isinstance(value, list):
        return len(value) <= 10 and all(not isinstance(v, list) and _is_short(v) for v in value)
    return not isinstance(value, Mapping) and len(as_text(value)) <= _LONGEST_VALUE


def _listed(values: Mapping[str, Any]) -> str:
    return ": " + ", ".join(f"{name} is {quote(v)}" for name, v in values.items()) if values else ""
