"""Why an expression had no value, in plain words. Either way, the step is denied.

Where the session lacks the evidence that a rule asks for, the rule has done its job, and the
verdict is a failure. Anything else is an error, which never counts as a catch.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tracekit.events.verdict import Verdict
from tracekit.verifiers.cel.expression import Expression
from tracekit.verifiers.cel.operations import Unevaluable
from tracekit.verifiers.cel.scope import ABSENT, StepValues
from tracekit.verifiers.cel.syntax import Path
from tracekit.verifiers.phrases import did_you_mean, quote

_NO_KEY = re.compile(r'Key not found in map : "?(.*?)"?$')
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_GIVEN = ("args", "context")
"""What the caller gives. A rule that cannot read these does not fit the call."""


def diagnose(scope: StepValues, expression: Expression, error: Unevaluable) -> Verdict:
    cause = _without_status(str(error))
    for name, failure in scope.failures.items():
        if f'No value with name "{name}"' in cause:
            return diagnose(scope, *failure)
    no_key = _NO_KEY.search(cause)
    found = _missing(scope, expression, no_key[1]) if no_key else _other(scope, expression, cause)
    return scope.verdict(*found, expression)


@lru_cache(maxsize=256)
def _without_status(message: str) -> str:
    return _STATUS.sub("", message)


def listed(values: Mapping[str, Any]) -> str:
    return ": " + ", ".join(f"{name} is {quote(v)}" for name, v in values.items()) if values else ""


def _missing(scope: StepValues, expression: Expression, key: str) -> tuple[str, str]:
    for path in expression.paths:
        owner = path[: path.index(key, 1)] if key in path[1:] else ()
        if owner and isinstance(there := scope.at(owner), Mapping) and key not in there:
            hint = (
                ""
                if scope.is_brief and path[0] not in _GIVEN
                else did_you_mean(key, map(str, there))
            )
            reason = f"{'.'.join(owner)} has no {quote(key)}{hint and '.' + hint}"
            return "error" if path[0] in _GIVEN else "failed", reason
    return "failed", f"{quote(key)} is not among the values that {expression.source} looks in"


def _other(scope: StepValues, expression: Expression, cause: str) -> tuple[str, str]:
    wrong_kind = "overload" in cause or "SELECT" in cause
    if "null" in cause or "SELECT" in cause:
        gaps = (_gap(scope, path) for path in expression.paths if path[0] not in _GIVEN)
        if gap := next(iter(scope.missed), None) or next(filter(None, gaps), None):
            return "failed", gap
    if "do not pair up" in cause:
        return "failed", cause
    if "index" in cause.lower() and not wrong_kind:
        return "failed", f"{expression.source} looks for an item that is not there"
    status = "failed" if wrong_kind and "result" in expression.wanted else "error"
    cause = "values of the wrong kind" if wrong_kind else cause
    return status, f"cannot work out {expression.source} ({cause}){listed(scope.read(expression))}"


def _gap(scope: StepValues, path: Path) -> str | None:
    """Where a path runs into null, or into something that has no fields."""
    for end in range(1, len(path) + 1):
        value = scope.at(path[:end])
        plain = value is not ABSENT and not isinstance(value, Mapping)
        if value is None or (plain and end < len(path)):
            return f"{'.'.join(path[:end])} is {quote(value)}"
    return None
