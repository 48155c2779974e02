"""The two commonest conditions, a flag and a number against a limit, which need no CEL to run."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from tracekit.verifiers.cel.syntax import Node, Path, descend, literal, path_of

_ORDERINGS = {"_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge}
_EXACT = 2**53
"""Below this, whole and real numbers compare alike in Python and in CEL. NaN is not below it."""


class Threshold(NamedTuple):
    """`path`, against `limit` if there is a way to `compare`."""

    path: Path
    compare: Callable[[Any, Any], bool] | None = None
    limit: float = 0

    def test(self, value: Any) -> bool | None:
        """The answer for the value at `path`, or None to leave an odd value to CEL."""
        if self.compare is None:
            return value if type(value) is bool else None
        return self.compare(value, self.limit) if _is_exact(value) else None


def threshold_of(root: Node) -> Threshold | None:
    """What an expression comes to if it is like `context.flag` or `args.amount > 200`."""
    if any(node.select.test_only or "?" in node.call.function for node in descend(root)):
        return None
    compare = _ORDERINGS.get(root.call.function)
    path = path_of(root.call.args[0] if compare else root)
    limit = literal(root.call.args[1]) if compare else 0
    is_plain = path is not None and path[0] in ("args", "context") and _is_exact(limit)
    return Threshold(path, compare, limit) if path and is_plain else None


def _is_exact(value: Any) -> bool:
    return (type(value) is int or type(value) is float) and -_EXACT < value < _EXACT
