"""Rules: a CEL condition on a step, and a reason that quotes its values."""

import re
from contextlib import suppress
from typing import Any

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.diagnosis import diagnose, listed
from tracekit.verifiers.cel.operations import Unevaluable
from tracekit.verifiers.cel.scope import SHARED, Names, StepValues
from tracekit.verifiers.phrases import quote

_PASSED, _FAILED = Verdict("passed"), Verdict("failed")
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+?)(?::(,?(?:\.\d+)?[f%]))?\}")


class Reason:
    """A sentence in which `{expression}` or `{expression:.2f}` stands for a value."""

    def __init__(self, text: str, names: Names) -> None:
        self.text = text.strip()
        self.names = names
        found = (match[1] for match in _PLACEHOLDER.finditer(text) if match[1])
        self.expressions = {source: names.compile(source) for source in found}

    def fill(self, scope: StepValues) -> str:
        def value(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0][0]
            try:
                found = scope.value(self.expressions[match[1]])
            except Unevaluable:
                return "unknown"
            if match[2] and isinstance(found, int | float):
                return format(found, match[2])
            text = quote(found, 200)
            return text[1:-1] if isinstance(found, str) else text

        return _PLACEHOLDER.sub(value, self.text)


class Condition:
    """A CEL expression that is true or false of a step. As a verifier, it passes when true."""

    def __init__(self, source: str, names: Names, reason: Reason | None = None) -> None:
        self.expression = names.compile(source)
        self.names = names
        self.inputs = names.inputs(self.expression)
        self._reason = reason

    def test(self, scope: StepValues) -> bool | Verdict:
        """True or False, or else the verdict that denies the step because it is neither."""
        try:
            value = scope.value(self.expression)
        except Unevaluable as error:
            return diagnose(scope, self.expression, error)
        if value is True or value is False:
            return value
        reason = f"{self.expression.source} is {quote(value)}, not true or false"
        return scope.verdict("error", reason, self.expression)

    def holds(self, step: Step) -> bool | Verdict:
        """As `test`, for a caller that needs none of the values that were read."""
        shared = SHARED.get()
        if shared is not None and shared.step is step:
            value = shared.outcome(self.expression, self.names)
            if value is True or value is False:
                return bool(value)
        return self.test(StepValues(step, self.names))

    def __call__(self, step: Step) -> Verdict:
        if (shared := SHARED.get()) is not None and shared.is_brief:
            holds = self.holds(step)
            return _PASSED if holds is True else _FAILED if holds is False else holds
        scope = StepValues(step, self.names)
        holds = self.test(scope)
        if holds is True:
            return scope.verdict("passed", "", self.expression)
        if holds is not False:
            return holds
        if self._reason is not None:
            return scope.verdict("failed", self._reason.fill(scope), self.expression)
        detail = f": {scope.missed[0]}" if scope.missed else listed(scope.read(self.expression))
        reason = f"{self.expression.source} does not hold{detail}"
        return scope.verdict("failed", reason, self.expression)

    def reads(self, step: Step) -> Any:
        """Every value of the step that the condition reads, in full."""
        scope = StepValues(step, self.names)
        expressions = list(self.names.behind(self.expression))
        for each in expressions:
            with suppress(Unevaluable):
                scope.value(each)
        # A plain lookup's record is read only at the paths below its name.
        whole = any(each.tools and each.lookup is None for each in expressions)
        records = [call.result for call in scope.found] if whole else []
        return [scope.read(each) for each in expressions], records
