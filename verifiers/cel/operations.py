"""CEL's operators on plain JSON values, for the cases in which the outcome is beyond doubt."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from tracekit.verifiers.cel.helpers import FUNCTIONS
from tracekit.verifiers.cel.values import plain_text, to_cel

_EXACT = 2**53
"""Below this, whole and real numbers compare alike in Python and in CEL. NaN is not below it."""

_TYPE_NAMES: dict[type, str] = {str: "string", int: "int", float: "double", bool: "bool"}
_TYPE_NAMES |= {list: "list", dict: "map", type(None): "null"}
_ONLY_ARRANGE = ("zip", "values")
"""Functions that never look at the items of what they are given."""


class Unevaluable(Exception):
    """An expression has no value for this step."""


class Unsure(Exception):
    """A value is not one of the usual, so the library must evaluate the expression."""


def no_value(name: str) -> str:
    """The library's words for a variable that was left out."""
    return f'UNKNOWN: No value with name "{name}" found in Activation'


def usual(value: Any) -> Any:
    """A value as the library would see it. The items of a list or a map are not looked at."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() and "\0" not in value else plain_text(value)
    if kind not in _TYPE_NAMES or ((kind is int or kind is float) and not abs(value) < _EXACT):
        raise Unsure
    return value


def flag(value: Any) -> bool:
    if value is True or value is False:
        return value
    raise Unsure


def _of(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise Unsure
    return usual(value)


def _number(value: Any) -> Any:
    if (type(value) is int or type(value) is float) and -_EXACT < value < _EXACT:
        return value
    raise Unsure


def field(value: Any, name: str) -> Any:
    if type(value) is dict:
        if name in value:
            return value[name]
        raise _no_key(name)
    if value is None or type(value) is str or type(value) is list:
        raise Unevaluable("INVALID_ARGUMENT: Applying SELECT to non-message type")
    raise Unsure


def _no_key(key: str) -> Exception:
    is_plain = key.isascii() and key.isprintable() and '"' not in key and "\\" not in key
    return Unevaluable(f'NOT_FOUND: Key not found in map : "{key}"') if is_plain else Unsure()


def has(value: Any, name: Any) -> bool:
    if type(value) is dict and type(name) is str and (name in value or name.isascii()):
        return name in value
    raise Unsure


def _item(value: Any, key: Any) -> Any:
    if type(value) is dict and type(key) is str:
        return field(value, key)
    if type(value) is not list or type(key) is not int or abs(key) >= _EXACT:
        raise Unsure
    if 0 <= key < len(value):
        return value[key]
    raise Unevaluable(f"UNKNOWN: Index error: index={key} size={len(value)}")


def _equal(left: Any, right: Any) -> bool:
    """Values of two kinds are left to the library, where comparing them can be an error."""
    if type(left) is str and type(right) is str:
        if left.isascii() and right.isascii():
            return left == right
        return plain_text(left) == plain_text(right)
    if type(left) is bool:
        return left is flag(right)
    return bool(_number(left) == _number(right))


def _within(value: Any, container: Any) -> bool:
    if type(container) is not list:
        return has(container, value)
    usual(value)
    return True in [_equal(value, item) for item in container]


def _size(value: Any) -> int:
    return len(value if type(value) is list or type(value) is dict else _of(str, value))


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    return compare(_number(left), _number(right))


def _calculated(sign: str, left: Any, right: Any) -> Any:
    return helper("_calculate", sign, _number(left), _number(right))


def _flattened(items: Any) -> list[Any]:
    return [item for inner in _of(list, items) for item in _of(list, inner)]


def helper(name: str, *args: Any) -> Any:
    """What one of tracekit's own functions gives."""
    if not _accepts(name, *map(type, args)):
        raise Unsure
    given = args if name in _ONLY_ARRANGE else tuple(map(_as_given, args))
    try:
        return FUNCTIONS[name][0](*given)
    except ValueError as error:
        raise Unevaluable(f"OUT_OF_RANGE: {error}") from None
    except Exception:
        raise Unsure from None


def _as_given(value: Any) -> Any:
    return to_cel(value) if type(value) is list or type(value) is dict else usual(value)


@cache
def _accepts(name: str, *types: type) -> bool:
    signatures = (signature.split() for signature in FUNCTIONS[name][1])
    return all(given in _TYPE_NAMES for given in types) and any(
        all(
            kinds == "any" or _TYPE_NAMES[given] in kinds.split("|")
            for given, kinds in zip(types, parameters, strict=True)
        )
        for parameters in signatures
        if len(parameters) == len(types)
    )


OPERATIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("_==_", 2): _equal,
    ("_!=_", 2): lambda left, right: not _equal(left, right),
    ("_<_", 2): partial(_ordered, operator.lt),
    ("_<=_", 2): partial(_ordered, operator.le),
    ("_>_", 2): partial(_ordered, operator.gt),
    ("_>=_", 2): partial(_ordered, operator.ge),
    **{(f"_{sign}_", 2): partial(_calculated, sign) for sign in "-*/%"},
    ("_+_", 2): partial(_calculated, "+"),
    ("!_", 1): lambda value: not flag(value),
    ("@in", 2): _within,
    ("_[_]", 2): _item,
    ("size", 1): _size,
    (".size", 1): _size,
    (".startsWith", 2): lambda text, start: _of(str, text).startswith(_of(str, start)),
    (".endsWith", 2): lambda text, end: _of(str, text).endswith(_of(str, end)),
    (".contains", 2): lambda text, part: _of(str, part) in _of(str, text),
    (".flatten", 1): _flattened,
}
"""By name and number of operands. That of a method starts with a dot, and counts its receiver."""
