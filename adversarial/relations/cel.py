"""Patterns and values, written in the rule language of a guards file."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tracekit.verifiers.paths import ITEMS, VALUES, Pattern

_PLAIN = re.compile(r"(?!(in|true|false|null)$)[A-Za-z_][A-Za-z0-9_]*")

Body = Callable[[list[str]], str]
"""Writes a condition, given the expression for each level down to the value, which comes last."""


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def call(function: str, tools: str | Sequence[str], *rest: str) -> str:
    """A call of one of the functions that look in the results of some tools."""
    names = tools if isinstance(tools, str) or tools[1:] else tools[0]
    return f"{function}({', '.join([literal(names), *rest])})"


def member(expression: str, *keys: str) -> str:
    parts = (f".{key}" if _PLAIN.fullmatch(key) else f"[{literal(key)}]" for key in keys)
    return expression + "".join(parts)


def present(root: str, key: str) -> str:
    return f"has({root}.{key})" if _PLAIN.fullmatch(key) else f"{literal(key)} in {root}"


def maybe(root: str, *keys: str) -> str:
    """A field, or null where it is absent."""
    parts = (f".?{key}" if _PLAIN.fullmatch(key) else f"[?{literal(key)}]" for key in keys)
    return f"{root}{''.join(parts)}.orValue(null)"


def among(expression: str, values: Iterable[Any]) -> str:
    first, *others = values
    if not others:
        return f"{expression} == {literal(first)}"
    return f"{expression} in {literal([first, *others])}"


def every(root: str, pattern: Pattern, body: Body, name: str = "value") -> str:
    """A condition on all places of a pattern."""
    return _quantify([root], pattern, body, "all", name)


def some(root: str, pattern: Pattern, body: Body, name: str = "item") -> str:
    """A condition on at least one place of a pattern."""
    return _quantify([root], pattern, body, "exists", name)


def succeeded(tools: str | Sequence[str]) -> str:
    return f"{call('latest', tools)} != null"


def _quantify(levels: list[str], pattern: Pattern, body: Body, macro: str, name: str) -> str:
    if not pattern:
        return body(levels)
    key, rest, here = pattern[0], pattern[1:], levels[-1]
    if key not in (ITEMS, VALUES):
        return _quantify([*levels, member(here, key)], rest, body, macro, name)
    variable = name if key == ITEMS else f"{name}_key"
    item = variable if key == ITEMS else f"{here}[{variable}]"
    inner = _quantify([*levels, item], rest, body, macro, name + "2")
    return f"{here}.{macro}({variable}, {inner})"
